"""Voxel coordinates as mmcv and DrivingSDK return them: int32 (z, y, x)."""

from collections.abc import Sequence

from torch import Tensor

from ...ops.voxels.voxelize import voxel_coords


def coords_of_points(
    points: Tensor, voxel_size: Sequence[float], coors_range: Sequence[float]
) -> Tensor:
    """(N, 3), with (-1, -1, -1) for a point outside the grid."""
    return as_zyx(voxel_coords(points, voxel_size, coors_range))


def as_zyx(coords: Tensor) -> Tensor:
    return coords.int().flip(-1)
