from ..._common.aliases import missing_attribute
from . import sparse_conv, sparse_modules, sparse_structure

__all__ = ["sparse_conv", "sparse_modules", "sparse_structure"]

__getattr__ = missing_attribute("mx_driving.modules")
