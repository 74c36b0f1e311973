"""Every point in a closed ball or cube about each centre, a bounded number at a time."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from ..._checks import Check
from ..._widening import widened
from ...ops.points.ball_query import ball_query
from .._common.stacks import Stack, lengths_of
from .runs import places_in_runs

PAIRS_AT_ONCE = 1 << 19
_FIRST_SLOTS, _GROWTH = 64, 4
_SLACK = 1.001  # `ball_query` is open, and only proposes candidates


class Pairs(NamedTuple):
    """In order of centre, and then of point. Both are rows of their stacks."""

    center: Tensor
    point: Tensor
    offset: Tensor

    def only(self, kept: Tensor) -> "Pairs":
        rows = kept.nonzero()[:, 0]
        return Pairs(*(column.index_select(0, rows) for column in self))

    def first(self, limit: float) -> "Pairs":
        """So many for each centre."""
        return self if limit == math.inf else self.only(places_in_runs(self.center) < limit)


def neighbours(
    check: Check, points: Stack, centers: Stack, radius: float, is_ball: bool, limit: float
) -> Iterator[Pairs]:
    """Each centre's first `limit`, which all come in one batch. A cube's half side is `radius`.

    The arguments are checked at once, and not when the first batch is asked for.
    """
    lengths, center_lengths = (sizes.tolist() for sizes in lengths_of(check, points, centers))
    for name, rows, _ in (points, centers):
        check.floats(**{name: rows})
        check.shape(name, rows, (len(rows), 3))
    if not check.number("radius", radius) > 0:
        check.fail(ValueError, "radius", "be above 0", radius)
    xyz, centers_xyz = widened(points.rows), widened(centers.rows)
    reach = xyz.new_tensor(radius)
    outer = radius * (1 if is_ball else math.sqrt(3)) * _SLACK

    def search(start: int, count: int, wanted: Tensor, slots: int) -> Iterator[Pairs]:
        """A centre whose ball fills its slots is searched again, with more."""
        slots, cloud = min(slots, count), xyz[start : start + count]
        for own in wanted.split(max(PAIRS_AT_ONCE // slots, 1)):
            queries = centers_xyz[own]
            found, counts = ball_query(cloud, queries, outer, slots)
            filled = torch.arange(slots, device=xyz.device) < counts[:, None]
            query, point = filled.nonzero()[:, 0], found[filled]
            offset = cloud.index_select(0, point) - queries.index_select(0, query)
            inside = _is_inside(offset, reach, is_ball)
            enough = query[inside].bincount(minlength=len(own)) >= limit
            done = enough | (counts < slots) | (slots == count)
            yield Pairs(own[query], point + start, offset).only(inside & done[query]).first(limit)
            if not done.all():
                yield from search(start, count, own[~done], slots * _GROWTH)

    def each_sample() -> Iterator[Pairs]:
        start = 0
        center_rows = torch.arange(len(centers_xyz), device=xyz.device).split(center_lengths)
        for count, own in zip(lengths, center_rows, strict=True):
            if count and len(own):
                yield from search(start, count, own, _FIRST_SLOTS)
            start += count

    return each_sample()


def _is_inside(offset: Tensor, reach: Tensor, is_ball: bool) -> Tensor:
    x, y, z = offset.unbind(1)
    if is_ball:
        return x * x + y * y + z * z <= reach * reach
    return (x.abs() <= reach) & (y.abs() <= reach) & (z.abs() <= reach)
