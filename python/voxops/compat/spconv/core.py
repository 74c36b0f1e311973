from enum import Enum

from .._common.aliases import missing_attribute

__all__ = ["ConvAlgo"]

__getattr__ = missing_attribute("spconv.core")


class ConvAlgo(Enum):
    """spconv's choice of kernels. Layers take it, and it changes nothing."""

    Native = 0
    MaskImplicitGemm = 1
    MaskSplitImplicitGemm = 2
