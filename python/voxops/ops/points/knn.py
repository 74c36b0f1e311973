import math
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ... import _core, reference
from ..._checks import FLOAT_TYPES, Check
from ..._inputs import Lengths, as_batch_of_one, comparable
from ..._runtime import as_output, to_dlpack
from ..._torch.autocast import type_under_autocast
from ..._torch.library import define
from ..._widening import widened
from ...reference._common.pairs import squared_distances, xyz_planes
from ...reference._common.stacks import own_rows
from .._stacks import Stacks
from ._gather import gather, scatter_add

_check = Check("knn")
_stacks = Stacks(_check, points="lengths", queries="query_lengths")


def knn(
    points: Tensor,
    queries: Tensor,
    k: int,
    *,
    lengths: Lengths | None = None,
    query_lengths: Lengths | None = None,
) -> tuple[Tensor, Tensor]:
    """Finds the `k` points nearest to each query, nearest first. Ties go to the lowest index.

    A NaN is near nothing. Where there are too few points, the distance is inf and the index that
    of the cloud's first point. Gradients reach `points` and `queries`, but not from a distance of
    0 or inf.

    Args:
        points: (B, N, D), or one cloud without the B, which the others then lack too. Distances
            are over all D columns.
        queries: (B, M, D).
        lengths: (B,), the sizes of the clouds that are stacked in `points`, which is then (N, D).
            Indices are rows of the stack.
        query_lengths: The same for `queries`.

    Returns:
        Euclidean `distances` in the points' type, and int64 `indices`. Both are (B, M, k).
    """
    _check.tensors(points=points, queries=queries)
    k = _check.size("k", k)
    cloud = points
    if points.dtype != queries.dtype:
        _check.floats(points=points, queries=queries)
        cloud, queries = comparable(points, queries)
    if lengths is not None or query_lengths is not None:
        sizes = _stacks.lengths((points, queries), (lengths, query_lengths))
        distances, indices = _stacked(cloud, queries, *sizes, k)
    elif points.ndim == 3:
        distances, indices = _forward(cloud, queries, k)
    elif points.ndim == 2:
        _check.beside_points("queries", queries, points, points.shape[1])
        distances, indices = as_batch_of_one(_forward, cloud, queries, k)
    else:
        _check.bad_shape("points", points, "(B, N, D) or (N, D)")
    if cloud.dtype != points.dtype:
        distances = distances.to(type_under_autocast(points))
    return distances, indices


def _empty_results(points: Tensor, queries: Tensor, k: int) -> tuple[Tensor, Tensor]:
    _check.dtype("points", points, FLOAT_TYPES)
    _check.same_compute_type("queries", queries, points)
    _check.beside_points("queries", queries, points, points.shape[-1])
    shape = (*queries.shape[:-1], k)
    return points.new_empty(shape), points.new_empty(shape, dtype=torch.int64)


def _allocate(points: Tensor, queries: Tensor, k: int) -> tuple[Tensor, Tensor]:
    if points.ndim != 3:
        _check.bad_shape("points", points, "(B, N, D)")
    return _empty_results(points, queries, k)


def _native(points: Tensor, queries: Tensor, k: int) -> tuple[Tensor, Tensor]:
    outputs = _allocate(points, queries, k)
    _core.knn(to_dlpack(points), to_dlpack(queries), *map(as_output, outputs))
    return outputs


def _for_onnx(points: Tensor, queries: Tensor, k: int) -> tuple[Tensor, Tensor]:
    distances, indices = _top_k(squared_distances(xyz_planes(points), queries), k, 0)
    return distances.to(points.dtype), indices


def _top_k(squares: Tensor, k: int, missing_index: Tensor | int) -> tuple[Tensor, Tensor]:
    """By ONNX's TopK, which gives ties to the lowest index, as torch's `topk` does not."""
    squares = F.pad(squares, (0, k), value=math.nan)
    # TopK has no rule for NaN, which must come after inf.
    keys = squares.clamp(max=torch.finfo(squares.dtype).max).masked_fill(squares.isnan(), math.inf)
    indices = keys.topk(k, -1, largest=False)[1]
    least = squares.gather(-1, indices)
    missing = least.isnan()
    return least.sqrt().masked_fill(missing, math.inf), torch.where(missing, missing_index, indices)


def _save(ctx: Any, inputs: Sequence[Any], output: Sequence[Tensor]) -> None:
    ctx.save_for_backward(*inputs[:2], *output)


def _gradients(ctx: Any, grad: Tensor, *saved: Tensor) -> tuple[Tensor | None, Tensor | None]:
    points, queries, distances, indices = saved
    for_points, for_queries = ctx.needs_input_grad[:2]
    if points.shape[1] == 0:
        return torch.zeros_like(points), torch.zeros_like(queries)
    smooth = (distances.isfinite() & (distances > 0))[:, None]
    offsets = gather(widened(points).mT, indices) - widened(queries).mT[..., None]
    offsets = torch.where(smooth, offsets, 1)
    terms = torch.where(smooth, grad[:, None] * offsets / offsets.norm(dim=1, keepdim=True), 0)
    return (
        scatter_add(terms, indices, points.shape[1]).mT.to(points.dtype) if for_points else None,
        -terms.sum(3).mT.to(queries.dtype) if for_queries else None,
    )


def _differentiate(ctx: Any, grad: Tensor, _: object) -> tuple[Tensor | None, ...]:
    return *_gradients(ctx, grad, *ctx.saved_tensors), None


_forward = define(
    "knn(Tensor points, Tensor queries, SymInt k) -> (Tensor distances, Tensor indices)",
    allocate=_allocate,
    native=_native,
    portable=reference.knn,
    onnx=_for_onnx,
    save=_save,
    backward=_differentiate,
    autocast_to_float32=("points", "queries"),
)


def _allocate_stacked(points: Tensor, queries: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    _stacks.check_shapes((points, queries), rest[:2])
    return _empty_results(points, queries, rest[2])


def _native_stacked(*args: Any) -> tuple[Tensor, Tensor]:
    outputs = _allocate_stacked(*args)
    _core.knn_stacked(*_stacks.for_core(args[:2], args[2:4]), *map(as_output, outputs))
    return outputs


def _portable_stacked(
    points: Tensor, queries: Tensor, lengths: Tensor, query_lengths: Tensor, k: int
) -> tuple[Tensor, Tensor]:
    _stacks.check_values((points, queries), (lengths, query_lengths))
    return reference.knn(points, queries, k, lengths=lengths, query_lengths=query_lengths)


def _stacked_for_onnx(
    points: Tensor, queries: Tensor, lengths: Tensor, query_lengths: Tensor, k: int
) -> tuple[Tensor, Tensor]:
    own, first = own_rows(points, lengths, queries, query_lengths)
    squares = squared_distances(xyz_planes(points[None]), queries[None])[0]
    distances, indices = _top_k(squares.masked_fill(~own, math.nan), k, first)
    return distances.to(points.dtype), indices


def _differentiate_stacked(ctx: Any, grad: Tensor, _: object) -> tuple[Tensor | None, ...]:
    """Indices are rows of the stack, so it serves as one cloud."""
    grads = _gradients(ctx, *(tensor.unsqueeze(0) for tensor in (grad, *ctx.saved_tensors)))
    return *(part if part is None else part.squeeze(0) for part in grads), None, None, None


_stacked = define(
    "knn_stacked(Tensor points, Tensor queries, Tensor lengths, Tensor query_lengths, SymInt k)"
    " -> (Tensor distances, Tensor indices)",
    allocate=_allocate_stacked,
    native=_native_stacked,
    portable=_portable_stacked,
    onnx=_stacked_for_onnx,
    save=_save,
    backward=_differentiate_stacked,
    autocast_to_float32=("points", "queries"),
    batched=False,
)
