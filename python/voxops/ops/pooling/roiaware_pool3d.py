from collections.abc import Sequence
from typing import Any

from torch import Tensor

from ... import _core
from ..._checks import FLOAT_TYPES, ORIGINS, REDUCTIONS, Check
from ..._inputs import first_columns, with_geometry
from ..._runtime import as_output, to_dlpack
from ..._torch.autograd import save_arguments, save_needed, saved_arguments, saved_needed
from ..._torch.library import define
from ...reference.pooling.roiaware_pool3d import _ALL_POINTS, _Pooling

_check = Check("roiaware_pool3d")


def roiaware_pool3d(
    points: Tensor,
    features: Tensor,
    boxes: Tensor,
    output_size: int | Sequence[int],
    *,
    reduce: str = "max",
    max_points: int | None = None,
    origin: str = "bottom",
) -> Tensor:
    """Pools the features of the points inside each box onto a grid in the box's own frame.

    X runs along a box's length, Y across its width and Z up from its bottom. A point counts in
    every box that holds it, and an empty cell is 0. Of equal maxima the first point wins, and a NaN
    wins. Gradients reach `features`.

    Args:
        points: (N, 3 or more).
        features: (N, C).
        boxes: (R, 7 or more), holding (x, y, z, dx, dy, dz, yaw). Extra columns are ignored.
        output_size: (X, Y, Z), or one size for all three.
        reduce: "max" or "mean".
        max_points: The most points that a cell uses, taken in order. By default, all.
        origin: What a box's z is: "bottom" or "center".

    Returns:
        (R, X, Y, Z, C), contiguous, in the features' type.
    """
    _check.tensors(points=points, features=features, boxes=boxes)
    options = (
        _check.per_axis("output_size", output_size, 3),
        _check.choice("reduce", reduce, ("max", "mean")),
        _ALL_POINTS if max_points is None else _check.size("max_points", max_points),
        _check.choice("origin", origin, ORIGINS),
    )
    if points.ndim != 2 or points.shape[1] < 3:
        _check.bad_shape("points", points, "(N, 3 or more)")
    if boxes.ndim != 2 or boxes.shape[1] < 7:
        _check.bad_shape("boxes", boxes, "(R, 7 or more)")
    _check.floats(points=points, features=features, boxes=boxes)
    geometry = first_columns(points, 3).detach(), first_columns(boxes, 7).detach()
    wide, points, boxes = with_geometry(features, *geometry)
    output: Tensor = _forward(points, wide, boxes, *options)
    return output.to(features.dtype)


def _allocate(
    points: Tensor, features: Tensor, boxes: Tensor, grid: Sequence[int], *_: object
) -> Tensor:
    _check.dtype("features", features, FLOAT_TYPES)
    _check.geometry("points", points, features)
    _check.geometry("boxes", boxes, features)
    if features.ndim != 2 or features.shape[0] != points.shape[0]:
        _check.bad_shape("features", features, "(N, C)", N=points.shape[0])
    return features.new_empty(boxes.shape[0], *grid, features.shape[1])


def _for_core(
    points: Tensor, features: Tensor, boxes: Tensor, _: object, reduce: str, limit: int, origin: str
) -> tuple[object, ...]:
    return *map(to_dlpack, (points, features, boxes)), REDUCTIONS[reduce], limit, ORIGINS[origin]


def _native(*args: Any) -> Tensor:
    output = _allocate(*args)
    _core.roiaware_pool3d(*_for_core(*args), as_output(output))
    return output


def _save(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
    """The backward pass searches again, so it keeps copies of the inputs, which the caller may then
    change. They are far smaller than a list of winners, which has the output's size."""
    needed = True, inputs[4] == "max", True
    pairs = zip(inputs[:3], needed, strict=True)
    save_needed(ctx, [t.detach().clone() if keep else t for t, keep in pairs], needed)
    ctx.options = inputs[3:]


def _differentiate(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
    grad = _backward(grad_output, *saved_needed(ctx, grad_output), *ctx.options)
    return None, grad, *[None] * 5


_INPUTS = (
    "Tensor points, Tensor features, Tensor boxes, SymInt[3] output_size, str reduce,"
    " SymInt max_points, str origin"
)

_forward = define(
    f"roiaware_pool3d({_INPUTS}) -> Tensor",
    allocate=_allocate,
    native=_native,
    portable=lambda *args: _Pooling(*args).apply(args[1]),
    save=_save,
    backward=_differentiate,
    autocast_to_float32=("points", "boxes"),
    batched=False,
)


def _allocate_gradient(grad_output: Tensor, points: Tensor, features: Tensor, *_: object) -> Tensor:
    return grad_output.new_empty(features.shape)


def _native_gradient(grad_output: Tensor, *args: Any) -> Tensor:
    grad = _allocate_gradient(grad_output, *args)
    _core.roiaware_pool3d_backward(to_dlpack(grad_output), *_for_core(*args), as_output(grad))
    return grad


def _differentiate_gradient(ctx: Any, outer: Tensor) -> tuple[Tensor | None, ...]:
    return _Pooling(*saved_arguments(ctx)[1:]).apply(outer).to(outer.dtype), *[None] * 7


_backward = define(
    f"roiaware_pool3d_backward(Tensor grad_output, {_INPUTS}) -> Tensor",
    allocate=_allocate_gradient,
    native=_native_gradient,
    portable=lambda grad_output, *args: _Pooling(*args).transpose(grad_output),
    save=save_arguments,
    backward=_differentiate_gradient,
    batched=False,
)
