"""A sparse tensor, and layers for it that share their plans by themselves."""

from .. import _pickling
from ._containers import SparseModule, SparseSequential
from ._convolution import (
    SparseConv2d,
    SparseConv3d,
    SparseInverseConv2d,
    SparseInverseConv3d,
    SubmanifoldConv2d,
    SubmanifoldConv3d,
)
from ._pooling import SparseMaxPool2d, SparseMaxPool3d
from ._tensor import SparseTensor

__all__ = [
    "SparseConv2d",
    "SparseConv3d",
    "SparseInverseConv2d",
    "SparseInverseConv3d",
    "SparseMaxPool2d",
    "SparseMaxPool3d",
    "SparseModule",
    "SparseSequential",
    "SparseTensor",
    "SubmanifoldConv2d",
    "SubmanifoldConv3d",
]

_pickling.pickle_under(__name__)
