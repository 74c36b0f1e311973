import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ... import _core, reference
from ..._checks import INDEX_TYPES, Check
from ..._runtime import as_output, to_dlpack
from ..._splat_plan import SplatPlan
from ..._torch.library import define
from ...reference.pooling.splat_plan import _build_csr, _cells_and_pixels

_MAX_COUNT = 2**31 - 2  # of cells or points: a plan holds int32 indices

_check = Check("splat_plan")


def splat_plan(
    coords: Tensor, grid_size: Sequence[int] | Tensor, *, keep_z: bool = False
) -> SplatPlan:
    """Sorts a camera rig's frustum points into the cells of a grid, for `lift_splat`.

    A plan serves for as long as the rig stays the same. Points outside the grid are dropped.

    Args:
        coords: (B, cams, D, H, W, 3), int32 or int64, holding each point's voxel (x, y, z).
        grid_size: (X, Y, Z).
        keep_z: Whether each z keeps a cell of its own.
    """
    _check.tensors(coords=coords)
    sizes = _check.sizes("grid_size", grid_size)
    return SplatPlan(*_plan(coords, sizes, _check.flag("keep_z", keep_z)))


def _empty(like: Tensor, *shapes: Sequence[int]) -> tuple[Tensor, ...]:
    return tuple(like.new_empty(shape, dtype=torch.int32) for shape in shapes)


def _allocate(coords: Tensor, grid_size: Sequence[int], keep_z: bool) -> tuple[Tensor, ...]:
    _check.dtype("coords", coords, INDEX_TYPES)
    if coords.ndim != 6 or coords.shape[5] != 3:
        _check.bad_shape("coords", coords, "(B, cams, D, H, W, 3)")
    batches, cameras, _, height, width, _ = coords.shape
    x, y, z = grid_size
    cells, entries = (z, y, x) if keep_z else (y, x), (*coords.shape[:-1], 2)
    for name, count in (("grid_size", math.prod(cells)), ("coords", math.prod(entries[1:-1]))):
        if isinstance(count, int) and count > _MAX_COUNT:
            _check.fail(ValueError, name, "count fewer than 2^31 - 1 to a batch element", count)
    return _empty(coords, (batches, *cells), entries, (batches, cameras, height, width), entries)


def _native(coords: Tensor, grid_size: Sequence[int], keep_z: bool) -> tuple[Tensor, ...]:
    plan = _allocate(coords, grid_size, keep_z)
    _core.splat_plan(to_dlpack(coords), *grid_size, keep_z, *map(as_output, plan))
    return plan


def _for_onnx(coords: Tensor, grid_size: Sequence[int], keep_z: bool) -> tuple[Tensor, ...]:
    """ONNX has no stable sort and no binary search."""
    batches, cameras, depths, height, width, _ = coords.shape
    cell, pixel, shape = _cells_and_pixels(coords, grid_size, keep_z)
    cells, points = math.prod(shape[1:]), torch.arange(cell.shape[1], device=cell.device)
    row = torch.where(cell >= 0, cell, cells)
    counts = row.new_zeros(batches, cells + 1).scatter_add(1, row, torch.ones_like(row))
    by_cell = (row * cell.shape[1] + points).sort(1).indices
    by_pixel = points.view(cameras, depths, height, width).permute(0, 2, 3, 1).flatten()
    pixels = torch.arange(cameras * height * width, device=cell.device)

    def entries(order: Tensor, columns: Tensor) -> Tensor:
        return torch.stack([order, columns.gather(1, order)], 2).view(*coords.shape[:-1], 2).int()

    return (
        counts[:, :cells].cumsum(1).view(shape).int(),
        entries(by_cell, pixel),
        ((pixels + 1) * depths).view(cameras, height, width).repeat(batches, 1, 1, 1).int(),
        entries(by_pixel.expand_as(cell), cell),
    )


_plan = define(
    "splat_plan(Tensor coords, SymInt[3] grid_size, bool keep_z)"
    " -> (Tensor, Tensor, Tensor, Tensor)",
    allocate=_allocate,
    native=_native,
    portable=lambda coords, size, keep_z: reference.splat_plan(coords, size, keep_z=keep_z),
    onnx=_for_onnx,
)


def build_csr(rows: Tensor, columns: Tensor, row_count: int) -> tuple[Tensor, Tensor]:
    """One of a plan's two CSR matrices, for points that form no frustum.

    Takes each point's row and column, (B, N). Returns each row's end, (B, row_count), and each
    entry's point and column, (B, N, 2).
    """
    matrix: tuple[Tensor, Tensor] = _csr(rows, columns, row_count)
    return matrix


def _allocate_csr(rows: Tensor, columns: Tensor, row_count: int) -> tuple[Tensor, ...]:
    return _empty(rows, (rows.shape[0], row_count), (*rows.shape, 2))


def _native_csr(rows: Tensor, columns: Tensor, row_count: int) -> tuple[Tensor, ...]:
    outputs = _allocate_csr(rows, columns, row_count)
    _core.list_points(to_dlpack(rows), to_dlpack(columns), *map(as_output, outputs))
    return outputs


# Saved programs hold these released names. The arguments are `build_csr`'s.
_csr = define(
    "list_points(Tensor owners, Tensor partners, SymInt lists) -> (Tensor ends, Tensor entries)",
    allocate=_allocate_csr,
    native=_native_csr,
    portable=_build_csr,
)
