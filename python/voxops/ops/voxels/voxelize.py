import math
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ... import _core, reference
from ..._checks import FLOAT_TYPES, Check
from ..._runtime import as_output, to_dlpack
from ..._torch.library import define
from ...reference.voxels.voxelize import _voxelize

_Numbers = Sequence[float] | Tensor

_check, _check_coords = Check("voxelize"), Check("voxel_coords")


def voxelize(
    points: Tensor, voxel_size: _Numbers, point_range: _Numbers, max_points: int, max_voxels: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Groups points by their `voxel_coords`.

    Voxels come in the order of their first points, and each keeps its first `max_points`. Once
    there are `max_voxels`, those still fill. Gradients reach the points that are kept.

    Args:
        points: (N, F), whose first columns are x, y and z.

    Returns:
        `voxels`, (V, max_points, F), padded with zeros; their int64 `coords`, (V, 3), holding
        (x, y, z); and the int64 `counts` of their points, (V,).
    """
    _check.tensors(points=points)
    limits = _check.size("max_points", max_points), _check.size("max_voxels", max_voxels)
    voxels, coords, counts, _ = _forward(points, *_grid(_check, voxel_size, point_range), *limits)
    return voxels, coords, counts


def voxel_coords(points: Tensor, voxel_size: _Numbers, point_range: _Numbers) -> Tensor:
    """Each point's voxel, floor((point - lowest) / voxel_size), or (-1, -1, -1) outside the grid.

    Args:
        points: (..., F), whose first columns are x, y and z.
        voxel_size: Along x, y and z.
        point_range: The lowest x, y and z, then the highest. An axis has its extent over its
            voxel size, rounded, of voxels.

    Returns:
        (..., 3) int64, holding (x, y, z).
    """
    _check_coords.tensors(points=points)
    if points.ndim < 1 or points.shape[-1] < 3:
        _check_coords.bad_shape("points", points, "(..., 3 or more)")
    rows = points.reshape(-1, points.shape[-1])
    coords: Tensor = _coords(rows, *_grid(_check_coords, voxel_size, point_range))
    return coords.view(*points.shape[:-1], 3)


def _grid(check: Check, size: _Numbers, bounds: _Numbers) -> tuple[list[float], list[float]]:
    return check.numbers("voxel_size", size, 3), check.numbers("point_range", bounds, 6)


def _check_scan(check: Check, points: Tensor, size: list[float], bounds: list[float]) -> None:
    check.dtype("points", points, FLOAT_TYPES)
    if points.ndim != 2 or points.shape[1] < 3:
        check.bad_shape("points", points, "(N, 3 or more)")
    if not all(0 < side < math.inf for side in size):
        check.fail(ValueError, "voxel_size", "be positive and finite", tuple(size))
    if not all(-math.inf < bounds[axis] <= bounds[axis + 3] < math.inf for axis in range(3)):
        expected = "be a finite lowest x, y and z, then the highest"
        check.fail(ValueError, "point_range", expected, tuple(bounds))


def _allocate_coords(points: Tensor, size: list[float], bounds: list[float]) -> Tensor:
    _check_scan(_check_coords, points, size, bounds)
    return points.new_empty(points.shape[0], 3, dtype=torch.int64)


def _native_coords(points: Tensor, size: list[float], bounds: list[float]) -> Tensor:
    coords = _allocate_coords(points, size, bounds)
    _core.voxel_coords(to_dlpack(points), size, bounds, as_output(coords))
    return coords


_coords = define(
    "voxel_coords(Tensor points, float[] voxel_size, float[] point_range) -> Tensor",
    allocate=_allocate_coords,
    native=_native_coords,
    portable=reference.voxel_coords,
    onnx=reference.voxel_coords,
)


def _empty_tables(points: Tensor, voxels: int) -> list[Tensor]:
    """coords, counts and slots."""
    shapes = (voxels, 3), (voxels,), (points.shape[0],)
    return [points.new_empty(shape, dtype=torch.int64) for shape in shapes]


def _fake(
    points: Tensor, size: list[float], bounds: list[float], *limits: int
) -> tuple[Tensor, ...]:
    _check_scan(_check, points, size, bounds)
    count: Any = torch.library.get_ctx().new_dynamic_size()
    return points.new_empty(count, limits[0], points.shape[1]), *_empty_tables(points, count)


def _native(
    points: Tensor, size: list[float], bounds: list[float], max_points: int, max_voxels: int
) -> tuple[Tensor, ...]:
    _check_scan(_check, points, size, bounds)
    coords, counts, slots = tables = _empty_tables(points, min(points.shape[0], max_voxels))
    total = slots.new_empty(1)
    _core.assign_voxels(
        to_dlpack(points), size, bounds, max_points, *map(as_output, (*tables, total))
    )
    count = int(total)
    voxels = points.new_empty(count, max_points, points.shape[1])
    _core.fill_voxels(to_dlpack(points), to_dlpack(slots), as_output(voxels))
    return voxels, coords[:count], counts[:count], slots


def _portable(*args: Any) -> tuple[Tensor, ...]:
    _check_scan(_check, *args[:3])
    return _voxelize(*args)


def _differentiate(ctx: Any, grad_voxels: Tensor, *_: object) -> tuple[Tensor | None, ...]:
    (slots,) = ctx.saved_tensors
    rows = F.pad(grad_voxels.flatten(0, 1), (0, 0, 1, 0))  # slot -1 reads zeros
    return rows.index_select(0, slots + 1), None, None, None, None


_forward = define(
    "voxelize(Tensor points, float[] voxel_size, float[] point_range, SymInt max_points,"
    " SymInt max_voxels) -> (Tensor voxels, Tensor coords, Tensor counts, Tensor slots)",
    allocate=_fake,
    native=_native,
    portable=_portable,
    save=lambda ctx, inputs, output: ctx.save_for_backward(output[3]),
    backward=_differentiate,
    sized_by_data=True,
)
