from ..._common.aliases import missing_attribute
from . import scatter_max, sparse_functional

__all__ = ["scatter_max", "sparse_functional"]

__getattr__ = missing_attribute("mx_driving.ops")
