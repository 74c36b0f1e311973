from .._common.aliases import missing_attribute
from .modules.sparse_conv import SparseConv3d, SparseConvolution, SparseInverseConv3d, SubMConv3d
from .modules.sparse_modules import SparseModule, SparseSequential
from .modules.sparse_structure import SparseConvTensor

__all__ = [
    "SparseConv3d",
    "SparseConvTensor",
    "SparseConvolution",
    "SparseInverseConv3d",
    "SparseModule",
    "SparseSequential",
    "SubMConv3d",
]

__getattr__ = missing_attribute("mx_driving.spconv")
