from functools import partial
from typing import Any

import torch
from torch import Tensor

from ... import _core, reference
from ..._checks import Check
from ..._inputs import as_batch_of_one, comparable
from ..._runtime import as_output, to_dlpack
from ..._torch.library import define

_check = Check("ball_query")


def ball_query(
    points: Tensor, centers: Tensor, radius: float, num_samples: int, *, min_radius: float = 0.0
) -> tuple[Tensor, Tensor]:
    """Finds the first `num_samples` points within `radius` of each centre.

    A point at distance d counts if `min_radius <= d < radius`, or if it is the centre itself.
    Unfilled slots repeat the first hit. A centre with no hit gets zeros.

    Args:
        points: (B, N, 3), or one cloud without the B, which the others then lack too.
        centers: (B, M, 3).
        num_samples: S.

    Returns:
        `indices`, (B, M, S), and `counts`, (B, M): the number of distinct ones. Both are int64.
    """
    _check.tensors(points=points, centers=centers)
    outer, inner = _check.number("radius", radius), _check.number("min_radius", min_radius)
    slots = _check.size("num_samples", num_samples)
    _check.points(points)
    _check.beside_points("centers", centers, points, 3)
    if points.dtype != centers.dtype:
        _check.floats(points=points, centers=centers)
        points, centers = comparable(points, centers)
    query = _query if points.ndim == 3 else partial(as_batch_of_one, _query)
    found: tuple[Tensor, Tensor] = query(points, centers, outer, slots, inner)
    return found


def _allocate(
    points: Tensor, centers: Tensor, radius: float, slots: int, min_radius: float
) -> tuple[Tensor, Tensor]:
    _check.cloud_with("centers", points, centers, 3)
    if not radius >= 0:
        _check.fail(ValueError, "radius", "be at least 0", radius)
    if not 0 <= min_radius <= radius:
        _check.fail(ValueError, "min_radius", f"lie between 0 and radius, {radius}", min_radius)
    counts = centers.new_empty(centers.shape[:2], dtype=torch.int64)
    return counts.new_empty(*counts.shape, slots), counts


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
