from collections.abc import Sequence

from torch import Tensor

from ....nn._sites import Sites
from ..._common.aliases import missing_attribute
from ..._common.sparse_containers import TensorMethods

__all__ = ["SparseConvTensor"]

__getattr__ = missing_attribute("mx_driving.modules.sparse_structure")


class SparseConvTensor(TensorMethods):
    """(N, C) features at `indices`, (N, 4), whose first column is the sample."""

    def __init__(
        self,
        features: Tensor,
        indices: Tensor,
        spatial_shape: Sequence[int],
        batch_size: int,
        grid: Tensor | None = None,
    ) -> None:
        self.features, self.indices = features, indices
        self.spatial_shape, self.batch_size, self.grid = spatial_shape, batch_size, grid
        self.indice_dict = {}
        self._sites: Sites | None = None

    @property
    def sparity(self) -> float:
        """The share of sites that are active, in DrivingSDK's spelling."""
        return len(self.indices) / self.spatial_size / self.batch_size
