"""BEVFusion's voxelization. Unlike mmcv's, its coordinates are (x, y, z)."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..._checks import Check
from ...ops.voxels.voxelize import voxel_coords
from .._common.casts import as_numbers
from .._common.point_to_voxel import dynamic_point_to_voxel_backward, dynamic_point_to_voxel_forward
from .._common.voxels import fill_voxels


@torch.no_grad()
def hard_voxelize(
    points: Tensor,
    voxels: Tensor,
    coors: Tensor,
    counts: Tensor,
    voxel_size: Sequence[float],
    coors_range: Sequence[float],
    max_points: int,
    max_voxels: int,
    axes: int,
    deterministic: bool,
    /,
) -> int:
    """Fills the first rows of three buffers, and returns how many. It is always deterministic."""
    check = Check("hard_voxelize")
    buffers = {"voxels": voxels, "coors": coors, "counts": counts}
    check.tensors(points=points, **buffers)
    _check_three_axes(check, axes)
    results = fill_voxels(points, voxel_size, coors_range, max_points, max_voxels)
    used = len(results[0])
    for (name, buffer), result in zip(buffers.items(), results, strict=True):
        check.shape(name, buffer, (max_voxels, *result.shape[1:]))
    voxels[:used], coors[:used], counts[:used] = results
    return used


def dynamic_voxelize(
    points: Tensor,
    coors: Tensor,
    voxel_size: Sequence[float],
    coors_range: Sequence[float],
    axes: int,
    /,
) -> None:
    """Fills `coors` with each point's voxel, or with (-1, -1, -1) outside the grid."""
    check = Check("dynamic_voxelize")
    check.tensors(points=points, coors=coors)
    _check_three_axes(check, axes)
    cells = voxel_coords(points, as_numbers(voxel_size), as_numbers(coors_range))
    check.shape("coors", coors, cells.shape)
    coors.copy_(cells)


def _check_three_axes(check: Check, axes: int) -> None:
    if axes != 3:
        check.fail(ValueError, "NDim", "be 3", axes)


FUNCTIONS = (
    dynamic_point_to_voxel_backward,
    dynamic_point_to_voxel_forward,
    dynamic_voxelize,
    hard_voxelize,
)
