from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

from .._common.casts import as_int, as_ints
from .._common.voxels import coords_of_points, fill_voxels


@torch.no_grad()
def voxelization(
    points: Tensor,
    voxel_size: Sequence[float],
    coors_range: Sequence[float],
    max_points: int = -1,
    max_voxels: int = -1,
    deterministic: bool = True,
    layout: str = "XYZ",
) -> Tensor | tuple[int, Tensor, Tensor, Tensor]:
    """`(number of voxels, voxels, coors, counts)`, with `coors` as (x, y, z) or else (z, y, x).

    If either limit is -1, only each point's `coors`, as (z, y, x) whatever the layout.
    """
    if -1 in (max_points, max_voxels):
        return coords_of_points(points, voxel_size, coors_range)
    voxels, coords, counts = fill_voxels(points, voxel_size, coors_range, max_points, max_voxels)
    coords = coords if layout == "XYZ" else coords.flip(-1)
    return len(voxels), voxels, coords, counts


class Voxelization(nn.Module):
    """`voxelization` as a module. A pair of `max_voxels` is for training, then for evaluation."""

    def __init__(
        self,
        voxel_size: Sequence[float],
        point_cloud_range: Sequence[float],
        max_num_points: int,
        max_voxels: int | Sequence[int] = 20000,
        deterministic: bool = True,
        layout: str = "XYZ",
    ) -> None:
        super().__init__()
        self.voxel_size, self.point_cloud_range = voxel_size, point_cloud_range
        self.max_num_points = max_num_points
        limits = as_ints(as_int(max_voxels))
        self.max_voxels = tuple(limits) if isinstance(limits, Iterable) else (limits, limits)
        self.deterministic, self.layout = deterministic, layout

    def forward(self, points: Tensor) -> Tensor | tuple[int, Tensor, Tensor, Tensor]:
        limits = self.max_num_points, self.max_voxels[0 if self.training else 1]
        grid = self.voxel_size, self.point_cloud_range
        return voxelization(points, *grid, *limits, self.deterministic, self.layout)
