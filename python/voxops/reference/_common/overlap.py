"""The overlap of two rotated boxes, in float64."""

import torch
from torch import Tensor


def as_prisms(boxes: Tensor, origin: str | None, invalid: float = torch.nan) -> Tensor:
    """x, y, half length, half width, cos, sin, middle, half height.

    A box that is not finite, or has no extent, is read as if all its columns were `invalid`.
    """
    columns = boxes.double().unbind(-1)
    x, y, length, width, yaw = (
        columns if len(columns) == 5 else (*columns[:2], *columns[3:5], columns[6])
    )
    z, height = (columns[2], columns[5]) if origin else (torch.zeros_like(x), torch.ones_like(x))
    middle = z + height / 2 if origin == "bottom" else z
    fields = torch.stack([x, y, length / 2, width / 2, yaw, middle, height / 2], -1)
    solid = fields.isfinite().all(-1) & (length > 0) & (width > 0) & (height > 0)
    footprint, yaw, vertical = fields.masked_fill(~solid[..., None], invalid).split([4, 1, 2], -1)
    return torch.cat([footprint, yaw.cos(), yaw.sin(), vertical], -1)


def volume_of(prisms: Tensor) -> Tensor:
    return 8 * prisms[..., 2] * prisms[..., 3] * prisms[..., 7]


def measure_overlap(a: Tensor, b: Tensor, measure: str) -> Tensor:
    size_a, size_b = volume_of(a), volume_of(b)
    apart = (b[..., 6] - a[..., 6]).abs()
    height = (a[..., 7] + b[..., 7] - apart).minimum(2 * a[..., 7].minimum(b[..., 7]))
    shared = (_shared_area(a, b) * height.clamp(min=0)).clamp(min=0).minimum(size_a.minimum(size_b))
    if measure == "area":
        return shared.nan_to_num(0)
    whole = size_a + size_b - shared if measure == "iou" else size_a
    return (shared / whole).clamp(0, 1).nan_to_num(0)


def _shared_area(a: Tensor, b: Tensor) -> Tensor:
    """By Green's theorem, the integral of clamp(x) dy around `b`, where y is within `a`."""
    ax, ay, half_x, half_y, a_cos, a_sin = a[..., :6].unbind(-1)
    bx, by, half_length, half_width, b_cos, b_sin = b[..., :6].unbind(-1)
    dx, dy = bx - ax, by - ay
    x, y = dx * a_cos + dy * a_sin, dy * a_cos - dx * a_sin  # in a's own frame
    cos, sin = b_cos * a_cos + b_sin * a_sin, b_sin * a_cos - b_cos * a_sin
    corners = [
        (
            x + i * half_length * cos - j * half_width * sin,
            y + i * half_length * sin + j * half_width * cos,
        )
        for i, j in ((1, 1), (-1, 1), (-1, -1), (1, -1))
    ]
    area = torch.zeros_like(x)
    for (x0, y0), (x1, y1) in zip(corners, corners[1:] + corners[:1], strict=True):
        y_in, y_out = y0.clamp(-half_y, half_y), y1.clamp(-half_y, half_y)
        x_in, x_out = (x0 + (x1 - x0) * _fraction(at - y0, y1 - y0) for at in (y_in, y_out))
        area += (y_out - y_in) * _mean_clamped(x_in.minimum(x_out), x_in.maximum(x_out), half_x)

    # Boxes that an axis separates share exactly nothing.
    apart = torch.zeros_like(x, dtype=torch.bool)
    for offset, reach in (
        (x, half_x + half_length * cos.abs() + half_width * sin.abs()),
        (y, half_y + half_length * sin.abs() + half_width * cos.abs()),
        (x * cos + y * sin, half_length + half_x * cos.abs() + half_y * sin.abs()),
        (y * cos - x * sin, half_width + half_x * sin.abs() + half_y * cos.abs()),
    ):
        apart |= offset.abs() >= reach
    return area.masked_fill(apart, 0)


def _mean_clamped(low: Tensor, high: Tensor, limit: Tensor) -> Tensor:
    """The mean of clamp(x, -limit, limit) from `low` to `high`."""
    below, above = _fraction(-limit - low, high - low), _fraction(high - limit, high - low)
    between = (low.clamp(-limit, limit) + high.clamp(-limit, limit)) / 2
    return limit * (above - below) + between * (1 - above - below)


def _fraction(part: Tensor, whole: Tensor) -> Tensor:
    return (part / whole).nan_to_num(0).clamp(0, 1)
