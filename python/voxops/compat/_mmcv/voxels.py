"""Voxelization. Coordinates are int32 (z, y, x)."""

import struct
from collections.abc import Sequence

import torch
from torch import Tensor

from ..._checks import Check
from .._common.casts import as_numbers
from .._common.voxels import coords_of_points, fill_voxels


@torch.no_grad()
def voxelization(
    points: Tensor,
    voxel_size: Sequence[float],
    coors_range: Sequence[float],
    max_points: int = 35,
    max_voxels: int = 20000,
    deterministic: bool = True,
) -> Tensor | tuple[Tensor, Tensor, Tensor]:
    """`(voxels, coors, counts)`. If either limit is -1, only each point's `coors`."""
    if isinstance(points, Tensor) and points.dtype == torch.float64:
        # mmcv's grid is float32 whatever the points, and that decides those on a voxel's boundary.
        check = Check("voxelization")
        size = check.numbers("voxel_size", as_numbers(voxel_size), 3)
        bounds = check.numbers("coors_range", as_numbers(coors_range), 6)
        voxel_size, coors_range = _in_float32(size), _in_float32(bounds)
    if -1 in (max_points, max_voxels):
        return coords_of_points(points, voxel_size, coors_range)
    voxels, coords, counts = fill_voxels(points, voxel_size, coors_range, max_points, max_voxels)
    return voxels, coords.flip(-1), counts


def dynamic_voxelize_forward(
    points: Tensor, voxel_size: Tensor, coors_range: Tensor, coors: Tensor, NDim: int = 3
) -> None:
    """The kernel of `mmcv._ext`, which fills `coors`."""
    _check_three_axes(Check("dynamic_voxelize_forward"), NDim)
    coors.copy_(coords_of_points(points, voxel_size.tolist(), coors_range.tolist()))


@torch.no_grad()
def hard_voxelize_forward(
    points: Tensor,
    voxel_size: Tensor,
    coors_range: Tensor,
    voxels: Tensor,
    coors: Tensor,
    num_points_per_voxel: Tensor,
    voxel_num: Tensor,
    max_points: int,
    max_voxels: int,
    NDim: int = 3,
    deterministic: bool = True,
) -> None:
    """The kernel of `mmcv._ext`, which fills the first `voxel_num` rows of three buffers."""
    _check_three_axes(Check("hard_voxelize_forward"), NDim)
    grid = voxel_size.tolist(), coors_range.tolist()
    filled, coords, counts = fill_voxels(points, *grid, max_points, max_voxels)
    used = len(filled)
    voxels[:used], coors[:used], num_points_per_voxel[:used] = filled, coords.flip(-1), counts
    voxel_num.fill_(used)


def _in_float32(values: list[float]) -> list[float]:
    """Rounded without a tensor, which `torch.compile` could not read back."""
    return [struct.unpack("f", struct.pack("f", value))[0] for value in values]


def _check_three_axes(check: Check, axes: int) -> None:
    if axes != 3:
        check.fail(ValueError, "NDim", "be 3", axes)
