from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ... import _core
from ..._checks import FLOAT_TYPES, ORIGINS, Check
from ..._inputs import as_batch_of_one, first_columns, with_geometry
from ..._runtime import as_output, to_dlpack
from ..._torch.library import define
from ...reference.pooling.roipoint_pool3d import _roipoint_pool3d, _roipoint_pool3d_backward

_check = Check("roipoint_pool3d")


def roipoint_pool3d(
    points: Tensor,
    features: Tensor,
    boxes: Tensor,
    num_samples: int = 512,
    *,
    origin: str = "bottom",
) -> tuple[Tensor, Tensor]:
    """Collects the first `num_samples` points inside each box, with their features.

    With n points kept, slot k holds hit k mod n. An empty box gives zeros. Side faces are open,
    top and bottom closed. Gradients reach `points` and `features`.

    Args:
        points: (B, N, 3 or more), or one cloud without the B, which the others then lack too.
        features: (B, N, C).
        boxes: (B, M, 7 or more), holding (x, y, z, dx, dy, dz, yaw). Extra columns are ignored.
        num_samples: S.
        origin: What a box's z is: "bottom" or "center".

    Returns:
        `pooled`, (B, M, S, 3 + C) in the features' type: a point's own x, y and z, then its
        features. `counts`, (B, M) int64: the number of distinct points kept, 0 for an empty box.
    """
    _check.tensors(points=points, features=features, boxes=boxes)
    origin = _check.choice("origin", origin, ORIGINS)
    slots = _check.size("num_samples", num_samples)
    _check.points(points, extras=True)
    _check.beside_points("boxes", boxes, points, 7, extras=True)
    points, boxes, dtype = first_columns(points, 3), first_columns(boxes, 7), features.dtype
    if not points.dtype == boxes.dtype == dtype:
        _check.floats(points=points, features=features, boxes=boxes)
        features, points, boxes = with_geometry(features, points, boxes)
    if points.ndim == 2:
        if features.ndim != 2 or features.shape[0] != points.shape[0]:
            _check.bad_shape("features", features, "(N, C)", N=points.shape[0])
        pooled, counts, _ = as_batch_of_one(_forward, points, features, boxes, slots, origin)
    else:
        pooled, counts, _ = _forward(points, features, boxes, slots, origin)
    return pooled if pooled.dtype == dtype else pooled.to(dtype), counts


def _allocate(
    points: Tensor, features: Tensor, boxes: Tensor, slots: int, origin: str
) -> tuple[Tensor, ...]:
    _check.dtype("features", features, FLOAT_TYPES)
    _check.geometry("points", points, features)
    _check.geometry("boxes", boxes, features)
    _check.cloud_with("boxes", points, boxes, 7)
    cloud, rows, rois = points.shape, features.shape, boxes.shape
    if len(rows) != 3 or rows[0] != cloud[0] or rows[1] != cloud[1]:
        _check.bad_shape("features", features, "(B, N, C)", B=cloud[0], N=cloud[1])
    counts = features.new_empty(rois[0], rois[1], dtype=torch.int64)
    pooled = features.new_empty(rois[0], rois[1], slots, 3 + rows[2])
    return pooled, counts, counts.new_empty(rois[0], rois[1], slots)


def _native(
    points: Tensor, features: Tensor, boxes: Tensor, slots: int, origin: str
) -> tuple[Tensor, ...]:
    outputs = _allocate(points, features, boxes, slots, origin)
    _core.roipoint_pool3d(
        *map(to_dlpack, (points, features, boxes)), ORIGINS[origin], *map(as_output, outputs)
    )
    return outputs


def _save(ctx: Any, inputs: Sequence[Any], output: Sequence[Tensor]) -> None:
    ctx.save_for_backward(output[2])
    ctx.points = inputs[0].shape[1], inputs[0].dtype


def _differentiate(ctx: Any, grad_pooled: Tensor, *_: object) -> tuple[Tensor | None, ...]:
    grads = _backward(grad_pooled, *ctx.saved_tensors, *ctx.points, *ctx.needs_input_grad[:2])
    return *grads, None, None, None


_forward = define(
    "roipoint_pool3d(Tensor points, Tensor features, Tensor boxes, SymInt num_samples, str origin)"
    " -> (Tensor pooled, Tensor counts, Tensor indices)",
    allocate=_allocate,
    native=_native,
    portable=_roipoint_pool3d,
    save=_save,
    backward=_differentiate,
    autocast_to_float32=("points", "boxes"),
)


def _allocate_gradients(
    grad_pooled: Tensor,
    indices: Tensor,
    count: int,
    dtype: torch.dtype,
    for_points: bool,
    for_features: bool,
) -> tuple[Tensor | None, Tensor | None]:
    batches, _, _, columns = grad_pooled.shape
    return (
        grad_pooled.new_empty((batches, count, 3), dtype=dtype) if for_points else None,
        grad_pooled.new_empty((batches, count, columns - 3)) if for_features else None,
    )


def _native_gradients(
    grad_pooled: Tensor, indices: Tensor, *options: Any
) -> tuple[Tensor | None, Tensor | None]:
    grads = _allocate_gradients(grad_pooled, indices, *options)
    _core.roipoint_pool3d_backward(
        to_dlpack(grad_pooled), to_dlpack(indices), *map(as_output, grads)
    )
    return grads


def _portable_gradients(
    grad_pooled: Tensor, indices: Tensor, count: int, *_: object
) -> tuple[Tensor, Tensor]:
    sums = _roipoint_pool3d_backward(grad_pooled, indices, count)
    return sums[..., :3], sums[..., 3:]


def _save_gradients(ctx: Any, inputs: Sequence[Any], output: object) -> None:
    ctx.save_for_backward(inputs[1])
    ctx.pooled = inputs[0].shape, inputs[0].dtype
    ctx.count = inputs[2]


def _differentiate_gradients(ctx: Any, *outer: Tensor | None) -> tuple[Tensor | None, ...]:
    (indices,) = ctx.saved_tensors
    (batches, _, _, columns), dtype = ctx.pooled
    rows = indices.new_zeros((batches, ctx.count + 1, columns), dtype=dtype)  # index -1: zeros
    for part, grad in zip((slice(3), slice(3, None)), outer, strict=True):
        if grad is not None:
            rows[:, :-1, part] = grad
    batch = torch.arange(batches, device=indices.device)[:, None, None]
    return rows[batch, indices], None, None, None, None, None


_backward = define(
    "roipoint_pool3d_backward(Tensor grad_pooled, Tensor indices, SymInt num_points,"
    " ScalarType points_dtype, bool for_points, bool for_features) -> (Tensor?, Tensor?)",
    allocate=_allocate_gradients,
    native=_native_gradients,
    portable=_portable_gradients,
    save=_save_gradients,
    backward=_differentiate_gradients,
)
