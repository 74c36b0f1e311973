import math
from collections.abc import Sequence

import torch
from torch import Tensor

from .. import _core, reference
from .._checks import INDEX_TYPES, Check
from .._runtime import fresh, to_dlpack
from .._splat_plan import SplatPlan
from ..reference.lift_splat import _list_points
from ._library import define

_MOST = 2**31 - 2  # of anything that a plan numbers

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
        if isinstance(count, int) and count > _MOST:
            _check.fail(ValueError, name, "count fewer than 2^31 - 1 to a batch element", count)
    return _empty(coords, (batches, *cells), entries, (batches, cameras, height, width), entries)


def _native(coords: Tensor, grid_size: Sequence[int], keep_z: bool) -> tuple[Tensor, ...]:
    plan = _allocate(coords, grid_size, keep_z)
    _core.splat_plan(to_dlpack(coords), *grid_size, keep_z, *map(fresh, plan))
    return plan


_plan = define(
    "splat_plan(Tensor coords, SymInt[3] grid_size, bool keep_z)"
    " -> (Tensor, Tensor, Tensor, Tensor)",
    allocate=_allocate,
    native=_native,
    portable=lambda coords, size, keep_z: reference.splat_plan(coords, size, keep_z=keep_z),
)


def _allocate_lists(owners: Tensor, partners: Tensor, lists: int) -> tuple[Tensor, ...]:
    return _empty(owners, (owners.shape[0], lists), (*owners.shape, 2))


def _native_lists(owners: Tensor, partners: Tensor, lists: int) -> tuple[Tensor, ...]:
    outputs = _allocate_lists(owners, partners, lists)
    _core.list_points(to_dlpack(owners), to_dlpack(partners), *map(fresh, outputs))
    return outputs


# Half of a plan, for points that form no frustum.
list_points = define(
    "list_points(Tensor owners, Tensor partners, SymInt lists) -> (Tensor ends, Tensor entries)",
    allocate=_allocate_lists,
    native=_native_lists,
    portable=_list_points,
)
