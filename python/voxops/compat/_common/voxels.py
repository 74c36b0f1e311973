"""Voxels as mmcv and DrivingSDK return them, with int32 coordinates and counts."""

from collections.abc import Sequence

from torch import Tensor

from ...ops.voxels.voxelize import voxel_coords, voxelize
from .casts import as_int, as_numbers


def coords_of_points(
    points: Tensor, voxel_size: Sequence[float], coors_range: Sequence[float]
) -> Tensor:
    """(N, 3) holding (z, y, x), or (-1, -1, -1) for a point outside the grid."""
    return voxel_coords(points, as_numbers(voxel_size), as_numbers(coors_range)).int().flip(-1)


def fill_voxels(
    points: Tensor, voxel_size: Sequence[float], coors_range: Sequence[float], *limits: int
) -> tuple[Tensor, Tensor, Tensor]:
    """`voxops.voxelize`, whose coordinates are (x, y, z)."""
    grid = as_numbers(voxel_size), as_numbers(coors_range)
    voxels, coords, counts = voxelize(points, *grid, *map(as_int, limits))
    return voxels, coords.int(), counts.int()
