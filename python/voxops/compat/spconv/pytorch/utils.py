"""Voxelization of tensors. Coordinates are int32 (z, y, x)."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ...._checks import Check
from ....ops.voxels.unique_voxels import unique_voxels
from ..._common.aliases import missing_attribute
from ..._common.casts import as_numbers
from ..._common.voxels import coords_of_points, fill_voxels

__all__ = ["PointToVoxel", "gather_features_by_pc_voxel_id"]

__getattr__ = missing_attribute("spconv.pytorch.utils")

_check = Check("PointToVoxel")


class PointToVoxel:
    """`voxops.voxelize`. It keeps no buffers, and runs wherever the points are."""

    def __init__(
        self,
        vsize_xyz: Sequence[float] | Any,
        coors_range_xyz: Sequence[float] | Any,
        num_point_features: int,
        max_num_voxels: int,
        max_num_points_per_voxel: int,
        device: torch.device | str = "cpu",
    ) -> None:
        size = _check.numbers("vsize_xyz", as_numbers(vsize_xyz), 3)
        bounds = _check.numbers("coors_range_xyz", as_numbers(coors_range_xyz), 6)
        if not all(0 < side < math.inf for side in size):
            _check.fail(ValueError, "vsize_xyz", "be positive and finite", tuple(size))
        self._grid = size, bounds
        self.grid_size = [int((bounds[i + 3] - bounds[i]) / size[i] + 0.5) for i in (2, 1, 0)]
        self.num_point_features, self.device = num_point_features, torch.device(device)
        self.max_num_voxels = max_num_voxels
        self.max_num_points_per_voxel = max_num_points_per_voxel

    @torch.no_grad()
    def __call__(
        self, pc: Tensor, clear_voxels: bool = True, empty_mean: bool = False
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The voxels, their coordinates and their counts.

        A voxel is padded with zeros, or under `empty_mean` with the mean of its points.
        """
        limits = self.max_num_points_per_voxel, self.max_num_voxels
        voxels, coords, counts = fill_voxels(pc, *self._grid, *limits)
        if empty_mean:
            slots = torch.arange(voxels.shape[1], device=voxels.device)[:, None]
            used = counts[:, None, None]
            voxels = voxels.where(slots < used, voxels.sum(1, keepdim=True) / used)
        return voxels, coords.flip(-1), counts

    def generate_voxel_with_id(
        self, pc: Tensor, clear_voxels: bool = True, empty_mean: bool = False
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Those three, and each point's voxel: int64, or -1 if it has none."""
        voxels, coords, counts = self(pc, clear_voxels, empty_mean)
        cells, inverse, _ = unique_voxels(torch.cat([coords, coords_of_points(pc, *self._grid)]))
        voxel_of_cell = inverse.new_full((len(cells) + 1,), -1)  # the last is for an inverse of -1
        voxel_of_cell[inverse[: len(coords)]] = torch.arange(len(coords), device=coords.device)
        return voxels, coords, counts, voxel_of_cell[inverse[len(coords) :]]


def gather_features_by_pc_voxel_id(
    seg_res_features: Tensor, pc_voxel_id: Tensor, invalid_value: float = 0
) -> Tensor:
    """Each point's row of its voxel's features, or `invalid_value` where its voxel is -1."""
    invalid = seg_res_features.new_full((1, *seg_res_features.shape[1:]), invalid_value)
    return torch.cat([seg_res_features, invalid])[pc_voxel_id.to(seg_res_features.device)]
