import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ..._splat_plan import SplatPlan
from .._common.cells import flat_cells


def splat_plan(
    coords: Tensor, grid_size: Sequence[int] | Tensor, *, keep_z: bool = False
) -> SplatPlan:
    """See `voxops.splat_plan`."""
    batches, cameras, _, height, width, _ = coords.shape
    cell, pixel, shape = _cells_and_pixels(coords, grid_size, keep_z)
    cell_ends, by_cell = _build_csr(cell, pixel, math.prod(shape[1:]))
    pixel_ends, by_pixel = _build_csr(pixel, cell, cameras * height * width)
    return SplatPlan(
        cell_ends.view(shape),
        by_cell.view(*coords.shape[:-1], 2),
        pixel_ends.view(batches, cameras, height, width),
        by_pixel.view(*coords.shape[:-1], 2),
    )


def _cells_and_pixels(
    coords: Tensor, grid_size: Sequence[int] | Tensor, keep_z: bool
) -> tuple[Tensor, Tensor, tuple[int, ...]]:
    """Each point's cell, or -1, and its pixel, both (B, N); and the shape of all the cells."""
    _, cameras, _, height, width, _ = coords.shape
    cell, shape = flat_cells(coords, grid_size, keep_z)
    cell = torch.where(cell < math.prod(shape), cell % max(math.prod(shape[1:]), 1), -1)
    pixel = torch.arange(cameras * height * width, device=coords.device)
    pixel = pixel.view(cameras, 1, height, width).expand(coords.shape[:-1]).flatten(1)
    return cell.view(pixel.shape), pixel, shape


def _build_csr(rows: Tensor, columns: Tensor, row_count: int) -> tuple[Tensor, Tensor]:
    """Sorts the points by row. Those whose row is out of range go after the last one.

    `rows` and `columns` are (B, N). Returns each row's end, (B, row_count), and each entry's point
    and column, (B, N, 2).
    """
    keys, points = torch.where((rows >= 0) & (rows < row_count), rows, row_count).sort(stable=True)
    each_row = torch.arange(row_count, device=keys.device, dtype=keys.dtype).repeat(len(keys), 1)
    entries = torch.stack([points, columns.long().clamp(-1, 2**31 - 1).gather(1, points)], -1)
    return torch.searchsorted(keys.contiguous(), each_row, right=True).int(), entries.int()
