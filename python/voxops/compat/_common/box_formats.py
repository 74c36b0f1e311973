"""From other libraries' ways of writing a box to ours. The yaw is always the last column."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..._checks import Check


def check_columns(check: Check, columns: int, **boxes: Tensor) -> None:
    """Our operators tell a format by its width, so a wrong one could pass for another."""
    check.tensors(**boxes)
    for name, tensor in boxes.items():
        if tensor.ndim != 2 or tensor.shape[1] != columns:
            check.bad_shape(name, tensor, f"(N, {columns})")


def from_corners(boxes: Tensor) -> Tensor:
    """(x1, y1, x2, y2, yaw) to (x, y, dx, dy, yaw), in float64 so that no edge moves."""
    low, high, yaw = boxes.double().split(2, 1)
    return torch.cat([(low + high) / 2, high - low, yaw], 1)


def negate_yaw(boxes: Tensor) -> Tensor:
    """From a yaw that rotates y toward x."""
    return torch.cat([boxes[:, :-1], -boxes[:, -1:]], 1)


def zero_yaw(boxes: Tensor) -> Tensor:
    return F.pad(boxes[:, :-1], (0, 1))
