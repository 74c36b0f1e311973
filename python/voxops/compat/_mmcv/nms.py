"""NMS of upright and rotated 2D boxes."""

import sys
from collections.abc import Mapping
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..._checks import Check
from ...ops.boxes.nms_bev import nms_bev
from .._common.box_formats import as_boxes, from_corners, negate_yaw, positive_sides
from .._common.casts import as_int, as_number, as_scores


def nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Tensor:
    """The kernel of `mmcv._ext`, for (x1, y1, x2, y2). `offset` is added to widths and heights."""
    return _keep_upright(boxes, scores, None, iou_threshold, offset)


def nms_rotated(
    dets: Tensor,
    scores: Tensor,
    iou_threshold: float,
    labels: Tensor | None = None,
    clockwise: bool = True,
) -> tuple[Tensor, Tensor]:
    """The kept rows of `dets`, each with its score as one more column, and their indices."""
    kept = _keep_rotated(dets, scores, labels, iou_threshold, clockwise)
    return _scored(dets if dets.ndim == 2 else dets.reshape(0, 5), scores, kept), kept


def batched_nms(
    boxes: Tensor,
    scores: Tensor,
    idxs: Tensor,
    nms_cfg: Mapping[str, Any] | None,
    class_agnostic: bool = False,
) -> Any:
    """NMS within each class of `idxs`, returned as `nms_rotated` does.

    The classes are labels. mmcv moves each class's boxes far away instead, which rounds them.
    Any type of NMS but "nms" and "nms_rotated" is left to mmcv.
    """
    options = dict(nms_cfg or {})
    kind, module = options.pop("type", "nms"), sys.modules.get("mmcv.ops.nms")
    names = [name for name in _KINDS if kind in (name, getattr(module, name, name))]
    if nms_cfg is None or not names:
        return NotImplemented
    labels = None
    if not options.pop("class_agnostic", class_agnostic):
        Check("batched_nms").tensors(idxs=idxs)
        labels = idxs
    options.pop("split_thr", None)
    if "iou_thr" in options:  # the deprecated name
        options["iou_threshold"] = options.pop("iou_thr")
    limit = as_int(options.pop("max_num", -1))
    kept = _KINDS[names[0]](boxes, scores, labels, **options)
    kept = kept[:limit] if limit > 0 else kept
    return _scored(boxes, scores, kept), kept


def _keep_upright(
    boxes: Tensor,
    scores: Tensor,
    labels: Tensor | None,
    iou_threshold: float,
    offset: int = 0,
    score_threshold: float = 0,
) -> Tensor:
    check = Check("nms")
    (boxes,) = as_boxes(check, 4, boxes=boxes)
    corners = F.pad(boxes.detach().double(), (0, 1))  # a copy, with a yaw of 0
    corners[:, 2:4] += offset
    kept = _keep(check, from_corners(corners), scores, labels, iou_threshold)
    # A box suppresses only worse ones, so those under the threshold can go afterwards.
    return kept[scores[kept] > score_threshold] if score_threshold > 0 else kept


def _keep_rotated(
    dets: Tensor,
    scores: Tensor,
    labels: Tensor | None,
    iou_threshold: float,
    clockwise: bool = True,
) -> Tensor:
    check = Check("nms_rotated")
    boxes = positive_sides(*as_boxes(check, 5, dets=dets))
    return _keep(check, boxes if clockwise else negate_yaw(boxes), scores, labels, iou_threshold)


def _keep(
    check: Check, boxes: Tensor, scores: Tensor, labels: Tensor | None, iou_threshold: float
) -> Tensor:
    if labels is not None:
        check.tensors(labels=labels)
        labels = labels.to(boxes.device, torch.int64)  # mmcv takes any type
    return nms_bev(boxes, as_scores(scores), as_number(iou_threshold), labels=labels)


def _scored(boxes: Tensor, scores: Tensor, kept: Tensor) -> Tensor:
    return torch.cat([boxes[kept], scores[kept, None]], 1)


_KINDS: dict[str, Any] = {"nms": _keep_upright, "nms_rotated": _keep_rotated}
