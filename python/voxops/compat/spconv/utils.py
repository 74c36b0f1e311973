"""Voxelization of NumPy arrays. Coordinates are int32 (z, y, x)."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..._inputs import plain
from .._common.aliases import missing_attribute
from .pytorch.utils import PointToVoxel

__all__ = ["Point2VoxelCPU3d", "VoxelGenerator", "VoxelGeneratorV2"]

__getattr__ = missing_attribute("spconv.utils")


class Point2VoxelCPU3d:
    """spconv 2's. Its results are torch's tensors, which have `numpy()` as cumm's do."""

    def __init__(
        self,
        vsize_xyz: Sequence[float],
        coors_range_xyz: Sequence[float],
        num_point_features: int,
        max_num_voxels: int,
        max_num_points_per_voxel: int,
    ) -> None:
        limits = max_num_voxels, max_num_points_per_voxel
        self._voxelize = PointToVoxel(vsize_xyz, coors_range_xyz, num_point_features, *limits)
        self.grid_size = self._voxelize.grid_size

    def point_to_voxel(
        self, points: Any, clear_voxels: bool = True
    ) -> tuple[Tensor, Tensor, Tensor]:
        """`points` is an array, or has one from `numpy()`."""
        return self._voxelize(_as_tensor(points))


class VoxelGenerator:
    """spconv 1's."""

    def __init__(
        self,
        voxel_size: Sequence[float],
        point_cloud_range: Sequence[float],
        max_num_points: int,
        max_voxels: int = 20000,
    ) -> None:
        self.voxel_size = torch.tensor(plain(voxel_size), dtype=torch.float32).numpy()
        self.point_cloud_range = torch.tensor(plain(point_cloud_range), dtype=torch.float32).numpy()
        extent = self.point_cloud_range[3:] - self.point_cloud_range[:3]
        self.grid_size = (extent / self.voxel_size).round().astype("int64")
        self.max_num_points_per_voxel, self._max_voxels = max_num_points, max_voxels

    def generate(self, points: Any, max_voxels: int | None = None) -> Any:
        """The voxels, their coordinates and their counts."""
        limits = max_voxels or self._max_voxels, self.max_num_points_per_voxel
        voxelize = PointToVoxel(self.voxel_size, self.point_cloud_range, points.shape[-1], *limits)
        return tuple(result.numpy() for result in voxelize(_as_tensor(points)))


class VoxelGeneratorV2(VoxelGenerator):
    """spconv 1's, whose results are in a dictionary."""

    def generate(self, points: Any, max_voxels: int | None = None) -> Any:
        voxels, coordinates, counts = super().generate(points, max_voxels)
        return {
            "voxels": voxels,
            "coordinates": coordinates,
            "num_points_per_voxel": counts,
            "voxel_num": len(voxels),
        }


def _as_tensor(points: Any) -> Tensor:
    # A copy, as torch cannot share an array that is read-only or runs backward.
    return torch.from_numpy((points.numpy() if hasattr(points, "numpy") else points).copy())
