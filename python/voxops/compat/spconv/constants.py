"""spconv's settings. Others may be assigned, as OpenPCDet does, and change nothing."""

import os

from .._common.aliases import missing_attribute

__all__ = ["SAVED_WEIGHT_LAYOUT"]

# The layout of the weights in checkpoints: "KRSC", "RSCK", "RSKC", or "" to go by their shapes.
SAVED_WEIGHT_LAYOUT = os.environ.get("SPCONV_SAVED_WEIGHT_LAYOUT", "")

__getattr__ = missing_attribute("spconv.constants")
