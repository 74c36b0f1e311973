"""The rotated IoU of KITTI's evaluator, for which MMDetection3D and OpenPCDet need numba.cuda."""

import importlib
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor

from ..._checks import Check
from ...ops.boxes.box_iou import overlap_bev
from . import extensions
from .box_formats import negate_yaw


def supply(undo: ExitStack, name: str) -> None:
    """In place of that module, which compiles a kernel on import, if numba has no GPU for it."""
    extensions.supply_if(undo, name, [rotate_iou_gpu_eval], lambda: not _numba_has_gpu())


def _numba_has_gpu() -> bool:
    try:
        return bool(importlib.import_module("numba.cuda").is_available())
    except ImportError:
        return False


def rotate_iou_gpu_eval(
    boxes: Any, query_boxes: Any, criterion: int = -1, device_id: int = 0
) -> Any:
    """NumPy's (N, 5) and (K, 5), as (x, y, dx, dy, clockwise angle), to float32 (N, K).

    The shared area is divided by the union if `criterion` is -1, by the query's area if it is 0, by
    the box's if it is 1, and otherwise by nothing. A `DontCare` label's sizes of -1 share no area.
    """
    if len(boxes) == 0 or len(query_boxes) == 0:
        return torch.zeros(len(boxes), len(query_boxes), dtype=torch.float32).numpy()
    a, b = _as_boxes("boxes", boxes), _as_boxes("query_boxes", query_boxes)
    if criterion == 0:
        return overlap_bev(b, a, "iof").T.contiguous().numpy()
    return overlap_bev(a, b, {-1: "iou", 1: "iof"}.get(criterion, "area")).numpy()


def _as_boxes(name: str, array: Any) -> Tensor:
    boxes = torch.from_numpy(array.astype("float32"))
    Check("rotate_iou_gpu_eval").boxes(name, boxes, (5,))
    return negate_yaw(boxes)
