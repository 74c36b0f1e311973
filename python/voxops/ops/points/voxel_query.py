from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ... import _core
from ..._checks import FLOAT_TYPES, INDEX_TYPES, Check
from ..._inputs import comparable
from ..._runtime import as_output, to_dlpack
from ..._torch.library import define
from ...reference.points.voxel_query import _voxel_query

_check = Check("voxel_query")


def voxel_query(
    points: Tensor,
    centers: Tensor,
    cells: Tensor,
    table: Tensor,
    radius: float,
    reach: Sequence[int],
    num_samples: int,
) -> tuple[Tensor, Tensor]:
    """Voxel R-CNN's ball query, among the points that a table lists around each centre's cell.

    Cells are visited with z slowest and x fastest, and a point counts if it is at most `radius`
    away. Unfilled slots repeat the first hit, or hold 0 if there is none.

    Args:
        points: (N, 3).
        centers: (M, 3).
        cells: (M, 4) integers: each centre's (b, z, y, x), which may lie off the grid.
        table: (B, Z, Y, X) integers: each cell's row of `points`, or -1.
        reach: How many cells to look each way, along z, y and x.
        num_samples: S.

    Returns:
        `indices`, (M, S), and the `counts` of hits, (M,). Both are int64.
    """
    _check.tensors(points=points, centers=centers, cells=cells, table=table)
    _check.floats(points=points, centers=centers)
    options = _check.number("radius", radius), _check.sizes("reach", reach)
    slots = _check.size("num_samples", num_samples)
    found: tuple[Tensor, Tensor] = _query(
        *comparable(points, centers), cells, table, *options, slots
    )
    return found


def _allocate(
    points: Tensor,
    centers: Tensor,
    cells: Tensor,
    table: Tensor,
    radius: float,
    _: Sequence[int],
    slots: int,
) -> tuple[Tensor, Tensor]:
    _check.dtype("points", points, FLOAT_TYPES)
    for name, rows in (("points", points), ("centers", centers)):
        if rows.ndim != 2 or rows.shape[1] != 3:
            _check.bad_shape(name, rows, "(N, 3)")
    _check.dtype("cells", cells, INDEX_TYPES)
    _check.shape("cells", cells, (centers.shape[0], 4))
    _check.dtype("table", table, INDEX_TYPES)
    if table.ndim != 4:
        _check.bad_shape("table", table, "(B, Z, Y, X)")
    if not radius >= 0:
        _check.fail(ValueError, "radius", "be at least 0", radius)
    counts = cells.new_empty(centers.shape[0], dtype=torch.int64)
    return counts.new_empty(centers.shape[0], slots), counts


def _native(*args: Any) -> tuple[Tensor, Tensor]:
    outputs = _allocate(*args)
    _core.voxel_query(*map(to_dlpack, args[:4]), *args[4:6], *map(as_output, outputs))
    return outputs


_query = define(
    "voxel_query(Tensor points, Tensor centers, Tensor cells, Tensor table, float radius,"
    " int[3] reach, SymInt num_samples) -> (Tensor indices, Tensor counts)",
    allocate=_allocate,
    native=_native,
    portable=_voxel_query,
    batched=False,
)
