from typing import Any

import torch
from torch import Tensor

from ... import _core, reference
from ..._checks import FLOAT_TYPES, Check
from ..._inputs import Lengths, as_batch_of_one, comparable
from ..._runtime import as_output, to_dlpack
from ..._torch.library import define
from .._stacks import Stacks

_check = Check("ball_query")
_stacks = Stacks(_check, points="lengths", centers="center_lengths")


def ball_query(
    points: Tensor,
    centers: Tensor,
    radius: float,
    num_samples: int,
    *,
    min_radius: float = 0.0,
    lengths: Lengths | None = None,
    center_lengths: Lengths | None = None,
) -> tuple[Tensor, Tensor]:
    """Finds the first `num_samples` points within `radius` of each centre.

    A point at distance d counts if `min_radius <= d < radius`, or if it is the centre itself.
    Unfilled slots repeat the first hit. A centre with no hit gets its cloud's first point.

    Args:
        points: (B, N, 3), or one cloud without the B, which the others then lack too.
        centers: (B, M, 3).
        num_samples: S.
        lengths: (B,), the sizes of the clouds that are stacked in `points`, which is then (N, 3).
            Indices are rows of the stack.
        center_lengths: The same for `centers`.

    Returns:
        `indices`, (B, M, S), and `counts`, (B, M): the number of distinct ones. Both are int64.
    """
    _check.tensors(points=points, centers=centers)
    outer, inner = _check.number("radius", radius), _check.number("min_radius", min_radius)
    slots = _check.size("num_samples", num_samples)
    sizes = None
    if lengths is not None or center_lengths is not None:
        sizes = _stacks.lengths((points, centers), (lengths, center_lengths))
    _check.points(points)
    _check.beside_points("centers", centers, points, 3)
    if points.dtype != centers.dtype:
        _check.floats(points=points, centers=centers)
        points, centers = comparable(points, centers)
    if sizes is not None:
        found: tuple[Tensor, Tensor] = _stacked(points, centers, *sizes, outer, slots, inner)
    elif points.ndim == 2:
        found = as_batch_of_one(_query, points, centers, outer, slots, inner)
    else:
        found = _query(points, centers, outer, slots, inner)
    return found


def _empty_results(
    centers: Tensor, radius: float, slots: int, min_radius: float
) -> tuple[Tensor, Tensor]:
    if not radius >= 0:
        _check.fail(ValueError, "radius", "be at least 0", radius)
    if not 0 <= min_radius <= radius:
        _check.fail(ValueError, "min_radius", f"lie between 0 and radius, {radius}", min_radius)
    counts = centers.new_empty(centers.shape[:-1], dtype=torch.int64)
    return counts.new_empty(*counts.shape, slots), counts


def _allocate(points: Tensor, centers: Tensor, *options: Any) -> tuple[Tensor, Tensor]:
    _check.cloud_with("centers", points, centers, 3)
    return _empty_results(centers, *options)


def _native(
    points: Tensor, centers: Tensor, radius: float, slots: int, min_radius: float
) -> tuple[Tensor, Tensor]:
    outputs = _allocate(points, centers, radius, slots, min_radius)
    _core.ball_query(
        to_dlpack(points), to_dlpack(centers), min_radius, radius, *map(as_output, outputs)
    )
    return outputs


def _portable(*args: Any) -> tuple[Tensor, Tensor]:
    return reference.ball_query(*args[:-1], min_radius=args[-1])


_query = define(
    "ball_query(Tensor points, Tensor centers, float radius, SymInt num_samples, float min_radius)"
    " -> (Tensor indices, Tensor counts)",
    allocate=_allocate,
    native=_native,
    portable=_portable,
)


def _allocate_stacked(points: Tensor, centers: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    _stacks.check_shapes((points, centers), rest[:2])
    _check.dtype("points", points, FLOAT_TYPES)
    return _empty_results(centers, *rest[2:])


def _native_stacked(*args: Any) -> tuple[Tensor, Tensor]:
    outputs = _allocate_stacked(*args)
    inputs, (radius, _, min_radius) = _stacks.for_core(args[:2], args[2:4]), args[4:]
    _core.ball_query_stacked(*inputs, min_radius, radius, *map(as_output, outputs))
    return outputs


def _portable_stacked(points: Tensor, centers: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    lengths, center_lengths, radius, slots, inner = rest
    _stacks.check_values((points, centers), (lengths, center_lengths))
    sizes = {"lengths": lengths, "center_lengths": center_lengths}
    return reference.ball_query(points, centers, radius, slots, min_radius=inner, **sizes)


_stacked = define(
    "ball_query_stacked(Tensor points, Tensor centers, Tensor lengths, Tensor center_lengths,"
    " float radius, SymInt num_samples, float min_radius) -> (Tensor indices, Tensor counts)",
    allocate=_allocate_stacked,
    native=_native_stacked,
    portable=_portable_stacked,
    batched=False,
)
