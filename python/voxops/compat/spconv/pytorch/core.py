"""spconv's sparse tensor."""

import copy
from collections.abc import Sequence
from typing import Any

from torch import Tensor

from ...._checks import INDEX_TYPES, Check
from ....nn._sites import Sites
from ..._common.aliases import missing_attribute
from ..._common.casts import as_int, as_ints
from ..._common.sparse import Rulebook
from ..._common.sparse_containers import TensorMethods

__all__ = ["SparseConvTensor"]

__getattr__ = missing_attribute("spconv.pytorch.core")

_check = Check("SparseConvTensor")


class SparseConvTensor(TensorMethods):
    """(N, C) features at `indices`, (N, 1 + axes), whose first column is the sample.

    `grid` and `voxel_num` are only kept, and the arguments after `indice_dict` are ignored.
    """

    def __init__(
        self,
        features: Tensor,
        indices: Tensor,
        spatial_shape: Sequence[int],
        batch_size: int,
        grid: Tensor | None = None,
        voxel_num: Tensor | None = None,
        indice_dict: dict[Any, Rulebook] | None = None,
        benchmark: bool = False,
        permanent_thrust_allocator: bool = False,
        enable_timer: bool = False,
        force_algo: object = None,
    ) -> None:
        _check.tensors(features=features)
        _check.tensors(indices=indices)
        _check.dtype("indices", indices, INDEX_TYPES)
        self.spatial_shape = [_check.size("spatial_shape", s) for s in as_ints(spatial_shape)]
        if indices.shape[1:] != (columns := 1 + len(self.spatial_shape),):
            _check.bad_shape("indices", indices, f"(N, {columns}), a sample and each axis")
        if features.ndim != 2:
            _check.bad_shape("features", features, "(N, C)")
        if _check.size("batch_size", as_int(batch_size)) == 0:
            _check.fail(ValueError, "batch_size", "be positive", 0)
        self._features, self.indices, self.batch_size = features, indices, batch_size
        self.grid, self.voxel_num = grid, voxel_num
        self.indice_dict = {} if indice_dict is None else indice_dict
        self._sites: Sites | None = None

    @classmethod
    def from_dense(cls, x: Tensor) -> "SparseConvTensor":
        """The sites of (B, *grid, C) that have a channel other than zero."""
        indices = (x != 0).any(-1).nonzero()
        return cls(x[indices.unbind(1)], indices.int().contiguous(), x.shape[1:-1], x.shape[0])

    @property
    def features(self) -> Tensor:
        return self._features

    @features.setter
    def features(self, value: Tensor) -> None:
        if value is not self._features:  # as it is after `x.features += y`
            raise ValueError("features cannot be assigned: use x = x.replace_feature(features)")

    def replace_feature(self, feature: Tensor) -> "SparseConvTensor":
        """The rows are not counted, as a caller may go on to assign other indices."""
        result = self.shadow_copy()
        result._features = feature
        return result

    def shadow_copy(self) -> "SparseConvTensor":
        result = copy.copy(self)
        result.spatial_shape = list(self.spatial_shape)
        return result

    def __add__(self, other: "SparseConvTensor | Tensor") -> "SparseConvTensor":
        addend = other.features if isinstance(other, SparseConvTensor) else other
        return self.replace_feature(self.features + addend)

    __radd__ = __add__

    def __repr__(self) -> str:
        return f"SparseConvTensor[shape={self.features.shape}]"
