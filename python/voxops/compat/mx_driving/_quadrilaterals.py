"""The overlap of quadrilaterals, in float64."""

import torch
from torch import Tensor

from ..._checks import Check
from .._common.box_formats import as_boxes
from ._blocks import blocks


@torch.no_grad()
def box_iou_quadri(
    boxes_a: Tensor, boxes_b: Tensor, mode: str = "iou", aligned: bool = False
) -> Tensor:
    """`box_iou_rotated` of (N, 8): four corners as (x, y), in either direction round the edge."""
    check = Check("box_iou_quadri")
    a, b = (
        q.double().unflatten(1, (4, 2))
        for q in as_boxes(check, 8, boxes_a=boxes_a, boxes_b=boxes_b)
    )
    check.floats(boxes_a=boxes_a, boxes_b=boxes_b)
    check.choice("mode", mode, ("iou", "iof"))
    if aligned:
        if len(a) != len(b):
            check.bad_shape("boxes_b", boxes_b, "(N, 8)", N=len(a))
        return _measure(a, b, mode).to(boxes_a.dtype)
    result, b_low, b_high = boxes_a.new_zeros(len(a), len(b)), b.amin(1), b.amax(1)
    for block in blocks(len(a), 8 * len(b)):
        low, high = a[block, None].aminmax(dim=2)
        i, j = ((low < b_high) & (high > b_low)).all(-1).nonzero().unbind(1)
        result[block][i, j] = _measure(a[block][i], b[j], mode).to(result.dtype)
    return result


def _measure(a: Tensor, b: Tensor, mode: str) -> Tensor:
    result = a.new_empty(len(a))
    for block in blocks(len(a), 64):
        first, second = a[block] - a[block, :1], b[block] - a[block, :1]
        size_a, size_b = _area(first), _area(second)
        shared = _shared_area(first, second).minimum(size_a.minimum(size_b))
        result[block] = shared / (size_a + size_b - shared if mode == "iou" else size_a)
    return result.where(result > 1e-12, 0)  # which clears both NaN and rounding errors


def _area(corners: Tensor) -> Tensor:
    (x1, y1), (x2, y2) = (
        diagonal.unbind(1) for diagonal in (corners[:, 2:] - corners[:, :2]).unbind(1)
    )
    return (x1 * y2 - y1 * x2).abs() / 2


def _shared_area(a: Tensor, b: Tensor) -> Tensor:
    """Half the signed sum of the areas between each edge of `a` and each edge of `b`.

    On a vertical line, two spans share |a0 - b1| + |a1 - b0| - |a0 - b0| - |a1 - b1|, halved. That
    is continuous, so edges that coincide need no special case.
    """
    first = torch.cat([a, a.roll(-1, 1)], 2)[:, :, None].unbind(-1)
    second = torch.cat([b, b.roll(-1, 1)], 2)[:, None].unbind(-1)
    left = first[0].minimum(first[2]).maximum(second[0].minimum(second[2]))
    right = first[0].maximum(first[2]).minimum(second[0].maximum(second[2]))
    p, q = (_height(x, *first) - _height(x, *second) for x in (left, right))
    mean_gap = torch.where(p * q < 0, (p * p + q * q) / (p - q).abs(), (p + q).abs()) / 2
    signs = (first[2] - first[0]).sign() * (second[2] - second[0]).sign()
    return (signs * mean_gap * (right - left)).where(right > left, 0).sum((1, 2)).abs() / 2


def _height(x: Tensor, x0: Tensor, y0: Tensor, x1: Tensor, y1: Tensor) -> Tensor:
    return y0.lerp(y1, (x - x0) / (x1 - x0))
