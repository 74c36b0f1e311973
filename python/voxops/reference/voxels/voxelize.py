from collections.abc import Sequence

import torch
from torch import Tensor

from ..._inputs import plain
from ..._widening import widened

_Numbers = Sequence[float] | Tensor


def voxel_coords(points: Tensor, voxel_size: _Numbers, point_range: _Numbers) -> Tensor:
    """See `voxops.voxel_coords`."""
    xyz = widened(points[..., :3].detach())
    size, bounds = (
        torch.as_tensor(plain(v), dtype=xyz.dtype).to(xyz.device) for v in (voxel_size, point_range)
    )
    extent = (bounds[3:] - bounds[:3]) / size
    counts = extent.floor() + (extent % 1 >= 0.5)
    cell = ((xyz - bounds[:3]) / size).floor()
    return torch.where(((cell >= 0) & (cell < counts)).all(-1, keepdim=True), cell, -1).long()


def voxelize(
    points: Tensor, voxel_size: _Numbers, point_range: _Numbers, max_points: int, max_voxels: int
) -> tuple[Tensor, Tensor, Tensor]:
    """See `voxops.voxelize`."""
    return _voxelize(points, voxel_size, point_range, plain(max_points), plain(max_voxels))[:3]


def _voxelize(
    points: Tensor, voxel_size: _Numbers, point_range: _Numbers, max_points: int, max_voxels: int
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Returns also each point's row among all the voxels' rows, or -1."""
    coords = voxel_coords(points, voxel_size, point_range)
    order = (coords[:, 0] >= 0).nonzero()[:, 0]
    for axis in range(3):
        order = order[coords[order, axis].argsort(stable=True)]
    starts = (coords[order].diff(dim=0, prepend=coords.new_full((1, 3), -1)) != 0).any(1)
    run, first = starts.cumsum(0) - 1, starts.nonzero()[:, 0]
    by_arrival = order[first].argsort()
    voxel, rank = by_arrival.argsort()[run], torch.arange(len(run), device=run.device) - first[run]
    kept, shown = (voxel < max_voxels) & (rank < max_points), by_arrival[:max_voxels]

    slots = coords.new_full((len(points),), -1)
    slots[order[kept]] = voxel[kept] * max_points + rank[kept]
    voxels = points.new_zeros(len(shown), max_points, points.shape[1])
    voxels[voxel[kept], rank[kept]] = points[order[kept]]
    counts = first.diff(append=first.new_full((1,), len(run)))[shown].clamp(max=max_points)
    return voxels, coords[order[first[shown]]], counts, slots
