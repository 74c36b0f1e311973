"""NMS for a camera's detections, whose errors lie along the line of sight."""

import math

import torch
from torch import Tensor

from ..._checks import Check
from ..._widening import widened
from .._common.box_formats import as_boxes
from .._common.casts import as_number, as_scores
from ._blocks import blocks

_REACH = 5.0
_LARGEST_TURN = 0.523598  # 30 degrees
_AHEAD = 1.73205 / 3  # x over |y| at the edge of a view of 120 degrees
_UNRELATED = 100.0


@torch.no_grad()
def nms3d_on_sight(boxes: Tensor, scores: Tensor, threshold: float) -> Tensor:
    """The kept indices, best first. A box drops those within `threshold` of its line of sight.

    That is only where they are within 5 of it and turned by under 30 degrees, and neither is ahead.
    Any other pair counts as 10 apart.
    """
    check = Check("nms3d_on_sight")
    (boxes,) = as_boxes(check, 7, boxes=boxes)
    check.tensors(boxes=boxes, scores=scores)
    check.shape("scores", scores, boxes.shape[:1])
    limit, scores = check.number("threshold", as_number(threshold)) ** 2, as_scores(scores)
    order = scores.masked_fill(scores.isnan(), -math.inf).argsort(descending=True, stable=True)
    poses = widened(boxes[order][:, [0, 1, 6]])
    kept = torch.ones(len(poses), dtype=torch.bool, device="cpu")
    for block in blocks(len(poses), len(poses)):
        later = slice(block.start, None)
        drops = (_squared_gaps(poses[block, None], poses[later]) < limit).triu(1).cpu()
        for row in drops.any(1).nonzero()[:, 0].tolist():
            if kept[block.start + row]:
                kept[later] &= ~drops[row]
    return order[kept]


def _squared_gaps(a: Tensor, b: Tensor) -> Tensor:
    (ax, ay, a_yaw), (bx, by, b_yaw) = a.unbind(-1), b.unbind(-1)
    related = (
        (ax * bx + ay * by > 0)
        & ((ax - bx) ** 2 + (ay - by) ** 2 < _REACH**2)
        & ((a_yaw - b_yaw).abs() < _LARGEST_TURN)
        & (ax <= _AHEAD * ay.abs())
        & (bx <= _AHEAD * by.abs())
    )
    further = torch.maximum(ax * ax + ay * ay, bx * bx + by * by) + 1e-4
    return ((ax * by - ay * bx) ** 2 / further).where(related, _UNRELATED)
