"""Weighted sums of bilinear samples of channels-last maps, and their gradients."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..._inputs import plain
from ..._widening import widened
from .tracing import is_tracing

# How a location (x, y) becomes a position among the pixels' centres:
#   pixels    as it is
#   scaled    (x W - 0.5, y H - 0.5)
#   interior  the same, but only if x and y lie strictly between 0 and 1
#   discrete  the one pixel at (x W + 0.5, y H + 0.5), rounded down and clamped
Rule = Literal["pixels", "scaled", "interior", "discrete"]

# Queries are taken a few at a time: about this many values for each corner, to bound memory.
_VALUES_AT_ONCE = 1 << 22


def as_table(values: Any, like: Tensor) -> Tensor:
    """A caller's shapes or starts."""
    table = values if isinstance(values, Tensor) else torch.tensor(plain(values))
    return table.to(like.device, torch.int64)


class Sampler:
    """`sums[b, q, m]` is the sum over k of `weights[b, q, m, k]` times a sample of `rows[b, :, m]`.

    Args:
        rows: (B, S, M, D).
        shapes: (K, 2), the (H, W) of each sample's map. One that overruns `rows` reads as zero.
        starts: (K,), the row of each map's first pixel.
    """

    def __init__(self, rows: Tensor, shapes: Tensor, starts: Tensor, rule: Rule) -> None:
        self._rule, self._count = rule, rows.shape[1]
        self._rows = F.pad(widened(rows), (0, 0, 0, 0, 0, 1)).transpose(1, 2)  # the last is zero
        self._starts, shapes = starts.long(), shapes.long().clamp(-1, 2**31 - 1)
        room = self._count - self._starts.clamp(min=0)
        fits = (self._starts >= 0) & (shapes > 0).all(1) & (shapes[:, 0] * shapes[:, 1] <= room)
        self._heights, self._widths = torch.where(fits[:, None], shapes, 0).unbind(1)

    def sums(self, locations: Tensor, weights: Tensor) -> Tensor:
        """(B, Q, M or 1, K, 2) and (B, Q, M, K) to (B, Q, M, D), unrounded."""
        parts = []
        for places, scales in self._in_chunks(locations, weights):
            used, corners = self._locate(places)
            samples = sum(self._read(corner) * corner.factor[..., None] for corner in corners)
            parts.append((samples * torch.where(used, scales, 0)[..., None]).sum(3))
        return torch.cat(parts, 2).transpose(1, 2)

    def gradients(
        self, grad: Tensor, locations: Tensor, weights: Tensor, wanted: Sequence[bool]
    ) -> tuple[Tensor, Tensor, Tensor]:
        """What autograd makes of `sums`, without keeping every sample's values.

        Those of the rows, of each head's locations and of the weights. Zero unless `wanted`.
        """
        grad_rows, by_location, by_weight = torch.zeros_like(self._rows), [], []
        for places, scales, grads in self._in_chunks(locations, weights, grad[:, :, :, None]):
            used, corners = self._locate(places)
            slopes, dots = scales.new_zeros(*scales.shape, 2), torch.zeros_like(scales)
            scales = torch.where(used, scales, 0)
            for corner in corners:
                if wanted[0]:
                    terms = (grads * (scales * corner.factor)[..., None]).flatten(2, 3)
                    grad_rows.scatter_add_(2, self._index(corner), terms)
                if wanted[1] or wanted[2]:
                    dot = torch.where(used, (self._read(corner) * grads).sum(4), 0)
                    dots = dots + dot * corner.factor
                    slopes = slopes + dot[..., None] * corner.slopes
            by_location.append(slopes * scales[..., None] if wanted[1] else slopes)
            by_weight.append(dots)
        return (
            grad_rows[:, :, :-1].transpose(1, 2),
            torch.cat(by_location, 2).transpose(1, 2),
            torch.cat(by_weight, 2).transpose(1, 2),
        )

    def _in_chunks(self, *tensors: Tensor) -> Iterator[tuple[Tensor, ...]]:
        """Each (B, Q, M, ...) as parts of (B, M, Q, ...)."""
        by_head = [widened(tensor).transpose(1, 2) for tensor in tensors]
        if is_tracing():
            return iter([tuple(by_head)])
        batches, heads, _, channels = self._rows.shape
        per_query = max(batches * heads * tensors[1].shape[3], 1) * (channels + 8)
        size = max(_VALUES_AT_ONCE // per_query, 1)
        return zip(*(tensor.split(size, 2) for tensor in by_head), strict=True)

    def _locate(self, locations: Tensor) -> tuple[Tensor, list["_Corner"]]:
        """Whether each sample touches a pixel, and its corners."""
        in_x, columns = _along(self._rule, locations[..., 0], self._widths)
        in_y, lines = _along(self._rule, locations[..., 1], self._heights)
        used, corners = in_x & in_y & (self._widths > 0), []
        for y in lines:
            for x in columns:
                row = self._starts + y.pixel * self._widths + x.pixel
                row = torch.where(used & x.exists & y.exists, row, self._count)
                slopes = torch.stack([x.slope * y.factor, y.slope * x.factor], -1)
                corners.append(_Corner(row, x.factor * y.factor, slopes))
        return used, corners

    def _index(self, corner: "_Corner") -> Tensor:
        _, heads, _, channels = self._rows.shape
        return corner.row.flatten(2)[..., None].expand(-1, heads, -1, channels)

    def _read(self, corner: "_Corner") -> Tensor:
        values = self._rows.gather(2, self._index(corner))
        return values.reshape(*values.shape[:2], *corner.row.shape[2:], values.shape[3])


class _Corner(NamedTuple):
    row: Tensor
    factor: Tensor
    slopes: Tensor  # of the factor, with respect to the location


class _Neighbour(NamedTuple):
    pixel: Tensor
    exists: Tensor
    factor: Tensor
    slope: Tensor


def _along(rule: Rule, coordinate: Tensor, pixels: Tensor) -> tuple[Tensor, list[_Neighbour]]:
    """On one axis: whether a coordinate touches the map, and the pixels beside it."""
    size = pixels.to(coordinate.dtype)
    if rule == "discrete":
        finite = coordinate.abs() < math.inf
        safe = torch.where(finite, coordinate, 0).clamp(-1, 2)
        pixel = torch.minimum((safe * size + 0.5).long(), pixels - 1).clamp(min=0)
        return finite, [_Neighbour(pixel, finite, 1 + 0 * safe, 0 * safe)]
    position = coordinate if rule == "pixels" else coordinate * size - 0.5
    touches = (position > -1) & (position < size)
    if rule == "interior":
        touches = touches & (coordinate > 0) & (coordinate < 1)
    position = torch.where(touches, position, 0)
    first, fraction = position.floor().long(), position - position.floor()
    rate = torch.ones_like(size) if rule == "pixels" else size
    return touches, [
        _Neighbour(first, first >= 0, 1 - fraction, -rate),
        _Neighbour(first + 1, first + 1 < pixels, fraction, rate),
    ]
