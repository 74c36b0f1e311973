"""`iou3d_nms_cuda`: overlaps and NMS of (N, 7) boxes, seen from above."""

from collections.abc import Callable

import torch
from torch import Tensor

from ..._checks import Check
from ...ops.boxes.box_iou import overlap_bev
from .._common.box_formats import as_boxes, positive_sides, unsigned_sides
from .._common.boxes import nms3d, nms3d_normal
from .buffers import check_buffer, write


def _overlap(name: str, measure: str, *, aligned: bool = False) -> Callable[..., None]:
    """The entry of that name. It writes (Na, Nb), or (N, 1) if `aligned`."""
    check = Check(name)
    sides = unsigned_sides if measure == "area" else positive_sides

    def entry(boxes_a: Tensor, boxes_b: Tensor, out: Tensor, /) -> None:
        a, b = map(sides, as_boxes(check, 7, boxes_a=boxes_a, boxes_b=boxes_b))
        values = overlap_bev(a, b, measure, aligned)
        write(check, out=(out, values[:, None] if aligned else values))

    entry.__name__ = entry.__qualname__ = name
    return entry


def nms_gpu(boxes: Tensor, keep: Tensor, threshold: float, /) -> int:
    """Boxes come best first. Writes the kept rows to the start of `keep`, and returns how many."""
    return _suppress(Check("nms_gpu"), nms3d, boxes, keep, threshold)


def nms_normal_gpu(boxes: Tensor, keep: Tensor, threshold: float, /) -> int:
    """The same, with yaws ignored."""
    return _suppress(Check("nms_normal_gpu"), nms3d_normal, boxes, keep, threshold)


def _suppress(
    check: Check, nms: Callable[..., Tensor], boxes: Tensor, keep: Tensor, threshold: float
) -> int:
    """`keep` is on the CPU, wherever the boxes are."""
    (boxes,) = as_boxes(check, 7, boxes=boxes)
    check_buffer(check, "keep", keep, boxes.shape[:1], floats=False)
    kept = nms(boxes, torch.zeros_like(boxes[:, 0]), threshold)  # tied scores keep their order
    keep[: len(kept)].copy_(kept)
    return len(kept)


FUNCTIONS = (
    _overlap("boxes_overlap_bev_gpu", "area"),
    _overlap("boxes_aligned_overlap_bev_gpu", "area", aligned=True),
    _overlap("paired_boxes_overlap_bev_gpu", "area", aligned=True),
    _overlap("boxes_iou_bev_gpu", "iou"),
    _overlap("boxes_iou_bev_cpu", "iou"),
    _overlap("boxes_aligned_iou_bev_cpu", "iou", aligned=True),
    nms_gpu,
    nms_normal_gpu,
)
