"""Points in boxes, overlaps and NMS, where DrivingSDK's conventions are not mmcv's."""

import math

import torch
from torch import Tensor

from ..._checks import FLOAT_TYPES, Check
from ..._widening import widened
from ...ops.boxes.box_iou import overlap_bev
from ...ops.boxes.points_in_boxes import points_in_boxes
from .._common import boxes as common
from .._common.box_formats import as_boxes, from_corners, negate_yaw, positive_sides, unsigned_sides
from .._common.casts import as_number


def points_in_box(boxes: Tensor, pts: Tensor | None = None, *, pt: Tensor | None = None) -> Tensor:
    """(B, N) int32: each point's first box, or -1. z is the centre, and every face is closed.

    `pt` is what `npu_points_in_box` calls `pts`.
    """
    check = Check("points_in_box")
    if pts is not None and pt is not None:
        check.fail(TypeError, "pts", "be given once", "pts and pt")
    if (pts := pt if pts is None else pts) is None:
        check.fail(TypeError, "pts", "be a tensor", None)
    check.tensors(boxes=boxes, pts=pts)
    check.dtype("boxes", boxes, FLOAT_TYPES)
    pts = widened(pts)
    closed = boxes.detach().to(torch.promote_types(widened(boxes).dtype, pts.dtype), copy=True)
    sides = closed[..., 3:5]
    wider = sides.nextafter(sides.new_tensor(math.inf))  # makes the open faces closed
    least = 2 * torch.finfo(sides.dtype).tiny  # still positive when the kernel halves it
    sides.copy_(wider.masked_fill(sides == 0, least))
    return points_in_boxes(pts, closed, origin="center").int()


def points_in_boxes_all(boxes: Tensor, pts: Tensor) -> Tensor:
    """(B, N, M) int32: 1 where a point is in a box. z is the bottom; side faces are open."""
    return common.points_in_boxes_all(pts, boxes)


def boxes_overlap_bev(boxes_a: Tensor, boxes_b: Tensor) -> Tensor:
    """(Na, Nb) shared areas, of 7-column boxes or of (x1, y1, x2, y2, angle from y toward x)."""
    check = Check("boxes_overlap_bev")
    check.tensors(boxes_a=boxes_a)
    if boxes_a.shape[-1:] != (5,):
        return common.boxes_overlap_bev(boxes_a, boxes_b)
    corners = as_boxes(check, 5, boxes_a=boxes_a, boxes_b=boxes_b)
    check.dtype("boxes_a", boxes_a, FLOAT_TYPES)
    a, b = (negate_yaw(unsigned_sides(from_corners(boxes))) for boxes in corners)
    return overlap_bev(a, b, "area").to(boxes_a.dtype)


def boxes_iou_bev(boxes_a: Tensor, boxes_b: Tensor) -> Tensor:
    """(Na, Nb), of 7-column boxes."""
    a, b = as_boxes(Check("boxes_iou_bev"), 7, boxes_a=boxes_a, boxes_b=boxes_b)
    return overlap_bev(positive_sides(a), positive_sides(b), "iou")


def box_iou_rotated(
    boxes_a: Tensor,
    boxes_b: Tensor,
    mode: str = "iou",
    aligned: bool = False,
    clockwise: bool = True,
) -> Tensor:
    """Of boxes (x, y, dx, dy, yaw). "iof" divides by the first one's area."""
    return common.box_iou_rotated(boxes_a, boxes_b, mode, aligned, clockwise)


def nms3d_normal(boxes: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """NMS that ignores heights and yaws, and suppresses at the threshold as well as above it."""
    check = Check("nms3d_normal")
    check.tensors(boxes=boxes)
    # The IoU is compared in the boxes' type, so the threshold is lowered by one ulp of that.
    dtype = torch.promote_types(boxes.dtype, torch.float32)
    threshold = torch.tensor(check.number("iou_threshold", as_number(iou_threshold)), dtype=dtype)
    return common.nms3d_normal(boxes, scores, threshold.nextafter(threshold * 0).item())


def npu_rotated_iou(
    boxes: Tensor,
    query_boxes: Tensor,
    trans: bool = False,
    mode: int = 0,
    is_cross: bool = True,
    v_threshold: float = 0.0,
    e_threshold: float = 0.0,
) -> Tensor:
    """(B, N, 5) and (B, M, 5) to (B, N, M): the IoU if `mode` is 0, and if 1 the share of a box.

    Boxes are (x, y, dx, dy, degrees), or with `trans` (x1, y1, x2, y2, degrees). The last three
    arguments change nothing.
    """
    check = Check("npu_rotated_iou")
    if mode not in (0, 1):
        check.fail(ValueError, "mode", "be 0 for IoU or 1 for IoF", repr(mode))
    return _overlaps_in_degrees(check, boxes, query_boxes, trans, "iof" if mode else "iou")


def npu_rotated_overlaps(boxes: Tensor, query_boxes: Tensor, trans: bool = False) -> Tensor:
    """The shared areas of the same."""
    return _overlaps_in_degrees(Check("npu_rotated_overlaps"), boxes, query_boxes, trans, "area")


def _overlaps_in_degrees(check: Check, a: Tensor, b: Tensor, corners: bool, measure: str) -> Tensor:
    check.tensors(boxes=a, query_boxes=b)
    check.floats(boxes=a, query_boxes=b)
    if a.ndim != 3 or a.shape[2] != 5:
        check.bad_shape("boxes", a, "(B, N, 5)")
    if b.ndim != 3 or b.shape[::2] != a.shape[::2]:
        check.bad_shape("query_boxes", b, "(B, M, 5)", B=len(a))

    def ours(boxes: Tensor) -> Tensor:
        boxes = from_corners(boxes) if corners else boxes.double()
        return unsigned_sides(torch.cat([boxes[:, :4], boxes[:, 4:].deg2rad()], 1))

    result = a.new_empty(*a.shape[:2], b.shape[1])
    for sample, (first, second) in enumerate(zip(a, b, strict=True)):
        result[sample] = overlap_bev(ours(first), ours(second), measure)
    return result
