from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..._inputs import plain
from .._common.overlap import as_prisms, measure_overlap
from .._common.overlap_gradient import overlap_gradient
from .._common.pairs import in_chunks

_TEMPORARIES = 8
_DIVISORS = {"iou": ("union", "union"), "iof": ("own", "other"), "area": ("nothing", "nothing")}


def box_iou_bev(
    a: Tensor, b: Tensor, *, aligned: bool = False, differentiable: bool = False
) -> Tensor:
    """See `voxops.box_iou_bev`."""
    return _overlap_bev(a, b, "iou", aligned, differentiable)


def box_iou3d(
    a: Tensor,
    b: Tensor,
    *,
    origin: str = "bottom",
    aligned: bool = False,
    differentiable: bool = False,
) -> Tensor:
    """See `voxops.box_iou3d`."""
    overlap = _with_gradient if plain(differentiable) else _overlap
    return overlap(a, b, "iou", plain(origin), aligned)


def _overlap_bev(
    a: Tensor, b: Tensor, measure: str, aligned: bool = False, differentiable: bool = False
) -> Tensor:
    return (_with_gradient if plain(differentiable) else _overlap)(a, b, measure, None, aligned)


def _overlap(a: Tensor, b: Tensor, measure: str, origin: str | None, aligned: bool) -> Tensor:
    """Seen from above if `origin` is None."""
    first, second = as_prisms(a.detach(), origin), as_prisms(b.detach(), origin)
    if aligned:
        result = measure_overlap(first, second, measure)
    else:
        parts = in_chunks(first, second, _TEMPORARIES)
        result = torch.cat([measure_overlap(part[:, None], second, measure) for part in parts])
    return result.to(torch.promote_types(a.dtype, b.dtype))


def _gradient(
    grad: Tensor, a: Tensor, b: Tensor, measure: str, origin: str | None, of_a: bool
) -> Tensor:
    """Of `a`, or else of `b`. The boxes were aligned if `grad` has one axis."""
    aligned = grad.ndim == 1
    own, other = (a.double(), b.double()) if of_a else (b.double(), a.double())
    epsilon = torch.finfo(
        torch.float64 if torch.float64 in (a.dtype, b.dtype) else torch.float32
    ).eps

    def weighted(boxes: Tensor, weights: Tensor) -> Tensor:
        shared = _with_gradient(boxes, other, "area", origin, aligned)
        divisor = _DIVISORS[measure][0 if of_a else 1]
        rows = boxes if aligned else boxes[:, None]
        terms = overlap_gradient(rows, other, shared, divisor, origin, epsilon)
        return terms * weights.double().where(shared > 0, 0)[..., None]

    if aligned:
        gradient = weighted(own, grad)
    else:
        parts = zip(
            *(in_chunks(t, other, 4 * _TEMPORARIES) for t in (own, grad if of_a else grad.T)),
            strict=True,
        )
        gradient = torch.cat([weighted(*part).sum(1) for part in parts])

    x, y, z, dx, dy, dz, yaw = gradient.unbind(-1)
    zero = torch.zeros_like(x)
    columns = [x, y, z, dx, dy, dz, yaw] if origin else [x, y, zero, dx, dy, zero, yaw]
    columns = [x, y, dx, dy, yaw] if own.shape[1] == 5 else columns + [zero] * (own.shape[1] - 7)
    return torch.stack(columns, -1).to((a if of_a else b).dtype)


class _Overlap(torch.autograd.Function):
    generate_vmap_rule = True
    forward = staticmethod(_overlap)

    @staticmethod
    def setup_context(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
        a, b, ctx.measure, ctx.origin, _ = inputs
        ctx.save_for_backward(a, b)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        a, b = ctx.saved_tensors
        gradients = (
            _gradient(grad, a, b, ctx.measure, ctx.origin, of_a) if wanted else None
            for of_a, wanted in zip((True, False), ctx.needs_input_grad[:2], strict=True)
        )
        return *gradients, None, None, None


def _with_gradient(a: Tensor, b: Tensor, measure: str, origin: str | None, aligned: bool) -> Tensor:
    result: Tensor = _Overlap.apply(a, b, measure, origin, aligned)
    return result
