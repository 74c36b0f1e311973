"""`bev_pool_v2`'s intervals of ranks, each of which goes to the cell of its first."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..._checks import Check
from ...ops.pooling.splat_plan import build_csr
from ._ranges import all_in_range, can_read


class Intervals:
    """They may come in any order, leave gaps, be empty or share a cell."""

    def __init__(
        self, check: Check, ranks_bev: Tensor, starts: Tensor, lengths: Tensor, cell_count: int
    ) -> None:
        self._check, self._rank_count, self._cell_count = check, ranks_bev.shape[0], cell_count
        starts = starts.long()
        ends = starts + lengths
        limits = {
            "interval_starts": (starts, self._rank_count + 1),
            "interval_lengths": (lengths, self._rank_count + 1),
            "interval_starts + interval_lengths": (ends, self._rank_count + 1),
        }
        self._bounds = torch.stack([starts, ends])
        if (kept := all_in_range(check, limits)) is not None:
            self._bounds = self._bounds * kept
        cells = F.pad(ranks_bev, (0, 1)).index_select(0, self._bounds[0]).long()
        if can_read(cells):
            check.indices("ranks_bev", cells[lengths > 0], cell_count)
        self._cells = cells.clamp(-1, cell_count)

    def cell_of_each_rank(self) -> Tensor:
        """It is out of range for a rank that goes to none."""
        return self._cell_of_each(self._rank_count, self._bounds[0], self._bounds[1])

    def build_csr(self, columns: Tensor) -> tuple[Tensor, Tensor]:
        """The rows that `build_csr` makes of `cell_of_each_rank`, without sorting the ranks."""
        firsts, lengths, cells = self._runs()
        run_ends, by_cell = build_csr(cells[None], lengths[None], self._cell_count)
        run, length = by_cell[0].unbind(1)
        # Laid end to end in that order, each run's ranks are a constant away from their places.
        places = F.pad(length.cumsum(0), (1, 0))
        shifts = (firsts.index_select(0, run) - places[:-1]).int()
        rank = _sum_over_spans(shifts, places[:-1], places[1:], self._rank_count)
        rank = rank + torch.arange(self._rank_count, dtype=rank.dtype, device=rank.device)
        entries = torch.stack([rank, columns.index_select(0, rank).int()], 1)
        return places.index_select(0, run_ends[0]).int()[None], entries[None]

    def _runs(self) -> tuple[Tensor, Tensor, Tensor]:
        """The ranks, cut at every bound: each run's first rank, its length and its cell."""
        bounds = self._bounds.flatten()
        run_at, in_order = build_csr(bounds[None], bounds[None], self._rank_count + 1)
        cuts = F.pad(in_order[0, :, 1], (1, 0))
        starts, ends = run_at[0].index_select(0, bounds).long().view_as(self._bounds).unbind()
        if can_read(bounds):
            holders = _sum_over_spans(torch.ones_like(starts), starts, ends, bounds.shape[0])
            self._check.indices("the number of intervals that hold a rank", holders, 2)
        return cuts[:-1], cuts.diff(), self._cell_of_each(bounds.shape[0], starts, ends)

    def _cell_of_each(self, count: int, starts: Tensor, ends: Tensor) -> Tensor:
        """Of `count` ranks or runs, given the span of them that each interval holds."""
        # With no holder the result lies below the grid, and with several above it.
        bias = self._cell_count + 2
        return _sum_over_spans(self._cells + bias, starts, ends, count) - bias


def _sum_over_spans(values: Tensor, starts: Tensor, ends: Tensor, count: int) -> Tensor:
    """For each of `count` places, the sum of the values of the spans that hold it."""
    steps = values.new_zeros(count + 1).scatter_add_(0, starts, values)
    return steps.scatter_add_(0, ends, -values)[:-1].cumsum(0, dtype=values.dtype)
