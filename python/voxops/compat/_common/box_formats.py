"""From other libraries' ways of writing a box to ours. The yaw is always the last column."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..._checks import Check

_COLUMNS_IN_3D = 7


def has_columns(boxes: Tensor, columns: int) -> bool:
    """Or more, but not seven where fewer are due: a 3D box must not pass for another format."""
    return boxes.shape[-1] == columns or columns < boxes.shape[-1] != _COLUMNS_IN_3D


def as_boxes(check: Check, columns: int, **boxes: Tensor) -> list[Tensor]:
    """Each as (N, `columns`), without any extra columns. No boxes may come in any shape."""
    check.tensors(**boxes)
    results = []
    for name, tensor in boxes.items():
        if tensor.ndim != 2 or tensor.shape[1] != columns:
            if tensor.ndim > 0 and tensor.shape[0] == 0:
                tensor = tensor.reshape(0, columns)
            elif tensor.ndim != 2 or not has_columns(tensor, columns):
                check.bad_shape(name, tensor, f"(N, {columns})")
            tensor = tensor[:, :columns]
        results.append(tensor)
    return results


def from_corners(boxes: Tensor) -> Tensor:
    """(x1, y1, x2, y2, yaw) to (x, y, dx, dy, yaw), in float64 so that no edge moves."""
    low, high, yaw = boxes.double().split(2, 1)
    return torch.cat([(low + high) / 2, high - low, yaw], 1)


def unsigned_sides(boxes: Tensor) -> Tensor:
    """The rectangle that the four corners span, in whichever order they come."""
    unsigned = boxes.detach().clone()
    unsigned[:, _sides(boxes)].abs_()
    return unsigned


def positive_sides(boxes: Tensor) -> Tensor:
    """Makes dx and dy positive where both are negative, as the area dx * dy then is."""
    turned, sides = boxes.clone(), boxes[:, _sides(boxes)]
    turned[:, _sides(boxes)] = torch.where((sides < 0).all(1, keepdim=True), -sides, sides)
    return turned


def negate_yaw(boxes: Tensor) -> Tensor:
    """From a yaw that rotates y toward x."""
    return torch.cat([boxes[:, :-1], -boxes[:, -1:]], 1)


def zero_yaw(boxes: Tensor) -> Tensor:
    return F.pad(boxes[:, :-1], (0, 1))


def _sides(boxes: Tensor) -> slice:
    return slice(3, 5) if boxes.shape[1] == _COLUMNS_IN_3D else slice(2, 4)
