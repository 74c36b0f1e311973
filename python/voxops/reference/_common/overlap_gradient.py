"""How the overlap of two rotated boxes changes with one of them, in float64.

A face adds the volume that it sweeps: its outward speed, integrated over its part inside the other
box. One that is flush with a face of the other box counts half. Autograd through the area's own
formula would go wrong at such ties, but it can differentiate this.
"""

import torch
from torch import Tensor

from .overlap import as_prisms, volume_of


def overlap_gradient(
    own: Tensor, other: Tensor, shared: Tensor, divisor: str, origin: str | None, epsilon: float
) -> Tensor:
    """(..., 7), for each pair of boxes, which share a volume of `shared`.

    `divisor` is what that is divided by: "union", "own", "other" or "nothing". `epsilon` is that of
    the type that the boxes were rounded to.
    """
    a, b = as_prisms(own, origin, invalid=1), as_prisms(other, origin, invalid=1)
    x, y, length, width, cos, sin, middle, half_height = a.unbind(-1)
    sums, smaller = a.abs() + b.abs(), a.minimum(b)

    rounding = epsilon * (sums[..., :2].sum(-1) + 4 * sums[..., 2:4].sum(-1))
    flush = _tolerance(rounding, smaller[..., 2:4].amin(-1))
    (front, left, back, right), moments = zip(
        _side(x, y, cos, sin, length, width, b, flush),
        _side(x, y, -sin, cos, width, length, b, flush),
        _side(x, y, -cos, -sin, length, width, b, flush),
        _side(x, y, sin, -cos, width, length, b, flush),
        strict=True,
    )

    flush = _tolerance(epsilon * (sums[..., 6] + 4 * sums[..., 7]), smaller[..., 7])
    rise = middle - b[..., 6]
    beyond = half_height + rise - b[..., 7], half_height - rise - b[..., 7]
    top, bottom = (torch.where(gap.abs() <= flush, 0.5, (gap < 0).to(gap)) for gap in beyond)
    height = (sums[..., 7] - rise.abs()).minimum(2 * smaller[..., 7])
    overlaps = (shared > 0) & (height > flush)
    area = shared / height.where(overlaps, 1)

    ahead, aside = front - back, left - right
    of_shared = [
        height * (ahead * cos - aside * sin),
        height * (ahead * sin + aside * cos),
        area * (top - bottom),
        height * (front + back) / 2,
        height * (left + right) / 2,
        area * (top if origin == "bottom" else (top + bottom) / 2),
        -height * torch.stack(moments).sum(0),
    ]

    # The quotient rule.
    size = volume_of(a)
    wholes = {"union": size + volume_of(b) - shared, "own": size, "other": volume_of(b)}
    whole = wholes.get(divisor, torch.ones_like(size)).where(overlaps, 1)
    value = shared / whole
    gradient = [term * ((1 + value if divisor == "union" else 1) / whole) for term in of_shared]
    if divisor in ("union", "own"):
        for column, half in zip((3, 4, 5), (length, width, half_height), strict=True):
            gradient[column] = gradient[column] - value * (size / whole) / (2 * half)
    stacked = torch.stack(gradient, -1)
    return stacked.where(overlaps[..., None] & stacked.isfinite(), 0)


def _tolerance(rounding: Tensor, half_size: Tensor) -> Tensor:
    """Faces are flush if rounding explains their gap, unless that is a noticeable part of a box."""
    return rounding.minimum(half_size / 512)


def _side(
    x: Tensor,
    y: Tensor,
    normal_x: Tensor,
    normal_y: Tensor,
    depth: Tensor,
    half: Tensor,
    other: Tensor,
    flush: Tensor,
) -> tuple[Tensor, Tensor]:
    """The length of a side's part inside the other prism, and its moment about the side's middle.

    The side is `depth` from (x, y) along its normal, and reaches `half` each way.
    """
    other_x, other_y, length, width, cos, sin = other[..., :6].unbind(-1)

    # The side faces along the closest of the other's four directions.
    forward, leftward = normal_x * cos + normal_y * sin, normal_y * cos - normal_x * sin
    crosswise = leftward.abs() > forward.abs()
    sign = leftward.where(crosswise, forward).sign()
    cos, sin = sign * (-sin).where(crosswise, cos), sign * cos.where(crosswise, sin)
    limit, reach = width.where(crosswise, length), length.where(crosswise, width)
    facing, slope = normal_x * cos + normal_y * sin, normal_x * sin - normal_y * cos
    across = (x - other_x) * cos + (y - other_y) * sin + depth * facing
    along = (y - other_y) * cos - (x - other_x) * sin - depth * slope

    first, last = (
        ((-reach - along) / facing).maximum(-half),
        ((reach - along) / facing).minimum(half),
    )
    span, middle = (last - first).clamp(min=0), (first + last) / 2
    centre, spread = across + middle * slope, slope.abs() * span / 2
    below, above = (_fraction(spread + way * centre - limit, 2 * spread) for way in (-1, 1))

    is_flush = (centre.abs() - limit).abs() + spread <= flush
    share = torch.where(is_flush, (centre > 0) / 2, 1 - below - above)  # back to back adds nothing
    shift = torch.where(is_flush, 0, slope.sign() * (below - above) * span / 2)
    return share * span, share * span * (middle + shift)


def _fraction(part: Tensor, whole: Tensor) -> Tensor:
    """Clamped to [0, 1], with no division by zero for autograd to meet."""
    between = (part > 0) & (part < whole)
    return torch.where(between, part / whole.where(between, 1), (part > 0).to(part))
