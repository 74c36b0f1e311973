from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ... import _core, reference
from ..._checks import Check
from ..._inputs import as_batch_of_one, comparable
from ..._runtime import as_output, to_dlpack
from ..._torch.autocast import type_under_autocast
from ..._torch.library import define
from ..._widening import widened
from ._gather import gather, scatter_add

_check = Check("knn")


def knn(points: Tensor, queries: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Finds the `k` points nearest to each query, nearest first. Ties go to the lowest index.

    A NaN is near nothing. Where there are too few points, the distance is inf and the index 0.
    Gradients reach `points` and `queries`, but not from a distance of 0 or inf.

    Args:
        points: (B, N, 3), or one cloud without the B, which the others then lack too.
        queries: (B, M, 3).

    Returns:
        Euclidean `distances` in the points' type, and int64 `indices`. Both are (B, M, k).
    """
    _check.tensors(points=points, queries=queries)
    k = _check.size("k", k)
    _check.points(points)
    _check.beside_points("queries", queries, points, 3)
    cloud = points
    if points.dtype != queries.dtype:
        _check.floats(points=points, queries=queries)
        cloud, queries = comparable(points, queries)
    if points.ndim == 2:
        distances, indices = as_batch_of_one(_forward, cloud, queries, k)
    else:
        distances, indices = _forward(cloud, queries, k)
    if cloud.dtype != points.dtype:
        distances = distances.to(type_under_autocast(points))
    return distances, indices


def _allocate(points: Tensor, queries: Tensor, k: int) -> tuple[Tensor, Tensor]:
    _check.cloud_with("queries", points, queries, 3)
    shape = (*queries.shape[:2], k)
    return points.new_empty(shape), points.new_empty(shape, dtype=torch.int64)


def _native(points: Tensor, queries: Tensor, k: int) -> tuple[Tensor, Tensor]:
    outputs = _allocate(points, queries, k)
    _core.knn(to_dlpack(points), to_dlpack(queries), *map(as_output, outputs))
    return outputs


def _save(ctx: Any, inputs: Sequence[Any], output: Sequence[Tensor]) -> None:
    ctx.save_for_backward(*inputs[:2], *output)


def _differentiate(ctx: Any, grad: Tensor, _: object) -> tuple[Tensor | None, ...]:
    points, queries, distances, indices = ctx.saved_tensors
    if points.shape[1] == 0:
        return torch.zeros_like(points), torch.zeros_like(queries), None
    smooth = (distances.isfinite() & (distances > 0))[:, None]
    offsets = gather(widened(points).mT, indices) - widened(queries).mT[..., None]
    offsets = torch.where(smooth, offsets, 1)
    terms = torch.where(smooth, grad[:, None] * offsets / offsets.norm(dim=1, keepdim=True), 0)
    for_points, for_queries, _ = ctx.needs_input_grad
    return (
        scatter_add(terms, indices, points.shape[1]).mT.to(points.dtype) if for_points else None,
        -terms.sum(3).mT.to(queries.dtype) if for_queries else None,
        None,
    )


_forward = define(
    "knn(Tensor points, Tensor queries, SymInt k) -> (Tensor distances, Tensor indices)",
    allocate=_allocate,
    native=_native,
    portable=reference.knn,
    save=_save,
    backward=_differentiate,
    autocast_to_float32=("points", "queries"),
)
