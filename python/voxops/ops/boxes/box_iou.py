from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ... import _core
from ..._checks import ORIGINS, Check
from ..._inputs import comparable, first_columns
from ..._runtime import as_output, to_dlpack
from ..._torch.autograd import save_arguments, saved_arguments
from ..._torch.library import define
from ...reference.boxes.box_iou import _gradient, _overlap

_MEASURES = {"iou": 0, "iof": 1, "area": 2}

_check_bev, _check_3d = Check("box_iou_bev"), Check("box_iou3d")


def box_iou_bev(
    a: Tensor, b: Tensor, *, aligned: bool = False, differentiable: bool = False
) -> Tensor:
    """The intersection over union of rotated boxes, seen from above.

    A box that is not finite, or has a size of zero or less, overlaps nothing.

    Args:
        a: (Na, 7), holding (x, y, z, dx, dy, dz, yaw), or (Na, 5), holding (x, y, dx, dy, yaw).
            Columns after the seventh are ignored.
        b: (Nb, 7) or (Nb, 5), likewise.
        aligned: Whether to compare only `a[i]` with `b[i]`.
        differentiable: Whether `a` and `b` get gradients, as an IoU loss needs. They are zero for
            a pair that shares nothing. Otherwise the result is detached.

    Returns:
        (Na, Nb), or (N,) when aligned, in the type that the two promote to.
    """
    return overlap_bev(a, b, "iou", aligned, differentiable)


def box_iou3d(
    a: Tensor,
    b: Tensor,
    *,
    origin: str = "bottom",
    aligned: bool = False,
    differentiable: bool = False,
) -> Tensor:
    """As `box_iou_bev`, of the volumes of (N, 7) boxes whose z is their "bottom" or "center"."""
    a, b = _for_kernel(_check_3d, a, b, aligned, differentiable, bev=False)
    origin = _check_3d.choice("origin", origin, ORIGINS)
    iou: Tensor = _volumes(a, b, origin, _check_3d.flag("aligned", aligned))
    return iou


def overlap_bev(
    a: Tensor, b: Tensor, measure: str, aligned: bool = False, differentiable: bool = False
) -> Tensor:
    """The shared area over the union ("iou"), over `a`'s ("iof"), or as it is ("area")."""
    a, b = _for_kernel(_check_bev, a, b, aligned, differentiable, bev=True)
    measure = _check_bev.choice("measure", measure, _MEASURES)
    overlap: Tensor = _areas(a, b, measure, _check_bev.flag("aligned", aligned))
    return overlap


def _for_kernel(
    check: Check, a: Tensor, b: Tensor, aligned: bool, differentiable: bool, *, bev: bool
) -> tuple[Tensor, Tensor]:
    check.tensors(a=a, b=b)
    check.box_list("a", a, bev=bev)
    check.box_list("b", b, bev=bev)
    if not check.flag("differentiable", differentiable):
        a, b = a.detach(), b.detach()
    if a.shape[1] > 7 or b.shape[1] > 7:
        _check_pairing(check, a, b, check.flag("aligned", aligned))
        a, b = first_columns(a, 7), first_columns(b, 7)
    if a.dtype != b.dtype:
        check.floats(a=a, b=b)
        a, b = comparable(a, b)
    return a, b


def _check_pairing(check: Check, a: Tensor, b: Tensor, aligned: bool) -> None:
    if aligned and a.shape[0] != b.shape[0]:
        check.bad_shape("b", b, f"(N, {b.shape[1]})", N=a.shape[0])


def _allocate(
    check: Check, columns: tuple[int, ...], a: Tensor, b: Tensor, aligned: bool
) -> Tensor:
    check.boxes("a", a, columns)
    check.boxes("b", b, columns)
    check.same_compute_type("b", b, a)
    _check_pairing(check, a, b, aligned)
    shape = a.shape[:1] if aligned else (a.shape[0], b.shape[0])
    return a.new_empty(shape, dtype=torch.promote_types(a.dtype, b.dtype))


def _allocate_areas(a: Tensor, b: Tensor, measure: str, aligned: bool) -> Tensor:
    return _allocate(_check_bev, (5, 7), a, b, aligned)


def _native_areas(a: Tensor, b: Tensor, measure: str, aligned: bool) -> Tensor:
    output = _allocate_areas(a, b, measure, aligned)
    _core.box_iou_bev(to_dlpack(a), to_dlpack(b), _MEASURES[measure], as_output(output))
    return output


def _save_areas(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:2])
    ctx.options = inputs[2], None


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    of_a, of_b = ctx.needs_input_grad[:2]
    grad_a, grad_b = _gradients(grad, *ctx.saved_tensors, *ctx.options, of_a, of_b)
    return grad_a if of_a else None, grad_b if of_b else None, None, None


_areas = define(
    "box_iou_bev(Tensor a, Tensor b, str measure, bool aligned) -> Tensor",
    allocate=_allocate_areas,
    native=_native_areas,
    portable=lambda a, b, measure, aligned: _overlap(a, b, measure, None, aligned),
    save=_save_areas,
    backward=_backward,
    autocast_to_float32=("a", "b"),
    batched=False,
)


def _allocate_volumes(a: Tensor, b: Tensor, origin: str, aligned: bool) -> Tensor:
    return _allocate(_check_3d, (7,), a, b, aligned)


def _native_volumes(a: Tensor, b: Tensor, origin: str, aligned: bool) -> Tensor:
    output = _allocate_volumes(a, b, origin, aligned)
    _core.box_iou3d(to_dlpack(a), to_dlpack(b), ORIGINS[origin], as_output(output))
    return output


def _save_volumes(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:2])
    ctx.options = "iou", inputs[2]


_volumes = define(
    "box_iou3d(Tensor a, Tensor b, str origin, bool aligned) -> Tensor",
    allocate=_allocate_volumes,
    native=_native_volumes,
    portable=lambda a, b, origin, aligned: _overlap(a, b, "iou", origin, aligned),
    save=_save_volumes,
    backward=_backward,
    autocast_to_float32=("a", "b"),
    batched=False,
)


def _allocate_gradients(
    grad: Tensor, a: Tensor, b: Tensor, measure: str, origin: str | None, *wanted: bool
) -> tuple[Tensor, ...]:
    """One that is not wanted is empty."""
    pairs = zip((a, b), wanted, strict=True)
    return tuple(boxes.new_empty(boxes.shape if on else 0) for boxes, on in pairs)


def _native_gradients(
    grad: Tensor, a: Tensor, b: Tensor, measure: str, origin: str | None, *wanted: bool
) -> tuple[Tensor, ...]:
    gradients = _allocate_gradients(grad, a, b, measure, origin, *wanted)
    inputs = map(to_dlpack, (grad, a, b))
    outputs = (as_output(t) if on else None for t, on in zip(gradients, wanted, strict=True))
    if origin is None:
        _core.box_iou_bev_backward(*inputs, _MEASURES[measure], *outputs)
    else:
        _core.box_iou3d_backward(*inputs, ORIGINS[origin], *outputs)
    return gradients


def _portable_gradients(
    grad: Tensor, a: Tensor, b: Tensor, measure: str, origin: str | None, of_a: bool, of_b: bool
) -> tuple[Tensor, Tensor]:
    return (
        _gradient(grad, a, b, measure, origin, True) if of_a else a.new_empty(0),
        _gradient(grad, a, b, measure, origin, False) if of_b else b.new_empty(0),
    )


def _second_derivatives(ctx: Any, *outer: Tensor) -> tuple[Tensor | None, ...]:
    """These have no kernel: autograd finds them from the reference's first derivatives."""
    *tensors, measure, origin, of_a, of_b = saved_arguments(ctx)
    first = partial(_portable_gradients, measure=measure, origin=origin, of_a=of_a, of_b=of_b)
    return *torch.func.vjp(first, *tensors)[1](outer), None, None, None, None


_gradients = define(
    "box_iou_backward(Tensor grad, Tensor a, Tensor b, str measure, str? origin, bool of_a,"
    " bool of_b) -> (Tensor, Tensor)",
    allocate=_allocate_gradients,
    native=_native_gradients,
    portable=_portable_gradients,
    save=save_arguments,
    backward=_second_derivatives,
    batched=False,
)
