"""Stacked clouds: taken one at a time, or told apart by a mask."""

import itertools
from collections.abc import Iterator

import torch
from torch import Tensor

from ..._inputs import Lengths, plain


def each_cloud(stack: Tensor, lengths: Lengths | None) -> Iterator[tuple[int, Tensor]]:
    """Each cloud's first row, or 0 if it has none, and its rows. B = 0 gives one empty cloud."""
    sizes = plain(lengths) or [0]
    for end, size in zip(itertools.accumulate(sizes), sizes, strict=True):
        yield end - size if size else 0, stack[end - size : end]


def each_pair(
    stack: Tensor, lengths: Lengths | None, others: Tensor, other_lengths: Lengths | None
) -> Iterator[tuple[int, Tensor, Tensor]]:
    """As `each_cloud`, with the same cloud's rows of `others`."""
    pairs = zip(each_cloud(stack, lengths), each_cloud(others, other_lengths), strict=True)
    return ((first, cloud, other) for (first, cloud), (_, other) in pairs)


def own_rows(
    stack: Tensor, lengths: Tensor, others: Tensor, other_lengths: Tensor
) -> tuple[Tensor, Tensor]:
    """Which rows of `stack` are in the cloud of each row of `others`, (M, N), with no loop.

    Returns also the first of them, or 0 if there is none, (M, 1).
    """
    rows, other_rows = (torch.arange(t.shape[0], device=t.device) for t in (stack, others))
    other_ends = other_lengths.long().cumsum(0)
    ended = other_ends <= other_rows[:, None]
    begun = other_ends - other_lengths.long() <= other_rows[:, None]
    first, end = ((mask * lengths.long()).sum(1, keepdim=True) for mask in (ended, begun))
    return (rows >= first) & (rows < end), first * (end > first)
