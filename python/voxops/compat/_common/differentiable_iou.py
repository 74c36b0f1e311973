"""The IoU of pairs of boxes, for a loss. mmcv has both, and DrivingSDK the first."""

from torch import Tensor

from ..._checks import Check
from ...ops.boxes.box_iou import box_iou3d, box_iou_bev
from .box_formats import has_columns, positive_sides


def diff_iou_rotated_2d(box1: Tensor, box2: Tensor) -> Tensor:
    """(B, N, 5) twice to (B, N): the IoU of each pair, with gradients for both."""
    pairs = _flat_pairs(Check("diff_iou_rotated_2d"), 5, box1=box1, box2=box2)
    return box_iou_bev(*pairs, aligned=True, differentiable=True).view(box1.shape[:2])


def diff_iou_rotated_3d(box3d1: Tensor, box3d2: Tensor) -> Tensor:
    """The same of (B, N, 7), where z is a box's centre."""
    pairs = _flat_pairs(Check("diff_iou_rotated_3d"), 7, box3d1=box3d1, box3d2=box3d2)
    iou = box_iou3d(*pairs, origin="center", aligned=True, differentiable=True)
    return iou.view(box3d1.shape[:2])


def _flat_pairs(check: Check, columns: int, **boxes: Tensor) -> tuple[Tensor, Tensor]:
    check.tensors(**boxes)
    first = next(iter(boxes.values()))
    for name, tensor in boxes.items():
        if tensor.ndim != 3 or not has_columns(tensor, columns):
            check.bad_shape(name, tensor, f"(B, N, {columns})")
        if tensor.shape[:2] != first.shape[:2]:
            check.bad_shape(name, tensor, f"(B, N, {columns})", B=len(first), N=first.shape[1])
    a, b = (positive_sides(tensor[..., :columns].flatten(0, 1)) for tensor in boxes.values())
    return a, b
