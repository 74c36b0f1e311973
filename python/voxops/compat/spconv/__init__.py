"""spconv 2's Python interface. The layers are in `pytorch`."""

from .._common.aliases import missing_attribute
from . import constants, core, pytorch, utils
from .core import ConvAlgo

__all__ = ["ConvAlgo", "constants", "core", "pytorch", "utils"]

__version__ = "2.3.8"  # the release whose interface this follows. OpenPCDet parses it as a number

__getattr__ = missing_attribute("spconv")
