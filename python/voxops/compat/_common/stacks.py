"""mmcv's and OpenPCDet's stacks: all samples' rows in one tensor, with a count for each sample."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..._checks import INDEX_TYPES, Check
from ...ops.points.ball_query import ball_query
from ...ops.points.group_points import group_points


class Stack(NamedTuple):
    name: str
    rows: Tensor
    counts: Tensor


def lengths_of(check: Check, points: Stack, queries: Stack) -> tuple[Tensor, Tensor]:
    """Both counts, with one more sample for any points that they leave over, as mmcv allows."""
    check.tensors(**{stack.name: stack.rows for stack in (points, queries)})
    check.tensors(**{f"{stack.name}_batch_cnt": stack.counts for stack in (points, queries)})
    for stack in (points, queries):
        name, rows, counts = stack
        if rows.ndim != 2:
            check.bad_shape(name, rows, "(rows, columns) when it is stacked")
        check.dtype(f"{name}_batch_cnt", counts, INDEX_TYPES)
        check.shape(f"{name}_batch_cnt", counts, (points.counts.numel(),))
        if counts.is_cpu and not torch.compiler.is_compiling():  # elsewhere it would mean waiting
            sizes = counts.tolist()
            spare = len(rows) - sum(sizes)
            if min([spare, *sizes]) < 0 or (spare > 0 and stack is queries):
                expected = f"share out {name}'s {len(rows)} rows"
                check.fail(ValueError, f"{name}_batch_cnt", expected, sizes)
    lengths, query_lengths = (stack.counts.to(stack.rows.device) for stack in (points, queries))
    left_over = points.rows.shape[0] - lengths.sum(0, keepdim=True)
    return torch.cat([lengths, left_over]), F.pad(query_lengths.long(), (0, 1))


def _spans_of(lengths: Tensor, query_lengths: Tensor, queries: int) -> tuple[Tensor, Tensor]:
    """For each query, where its sample's points start and how many they are. Both are (M, 1)."""
    rows = torch.arange(queries, device=lengths.device)[:, None]
    sample = torch.searchsorted(query_lengths[:-1].cumsum(0), rows, right=True)
    return (lengths.cumsum(0) - lengths)[sample], lengths[sample]


def query_balls(
    check: Check, points: Stack, centers: Stack, radius: float, slots: int, min_radius: float = 0
) -> Tensor:
    """(M, slots) int32. Indices start anew in each sample, and an empty ball's first is -1."""
    lengths, center_lengths = lengths_of(check, points, centers)
    rows, counts = ball_query(
        points.rows,
        centers.rows,
        radius,
        slots,
        min_radius=min_radius,
        lengths=lengths,
        center_lengths=center_lengths,
    )
    starts, _ = _spans_of(lengths, center_lengths, centers.rows.shape[0])
    empty = counts[:, None] == 0
    indices = (rows - starts).int().masked_fill_(empty, 0)
    indices[:, :1].masked_fill_(empty, -1)
    return indices


def rows_from_one(check: Check, features: Stack, indices: Stack) -> Tensor:
    """The row of the stack that each index names, counted from 1, or 0 if outside its sample."""
    lengths = lengths_of(check, features, indices)
    local = indices.rows
    check.dtype(indices.name, local, INDEX_TYPES)
    starts, sizes = _spans_of(*lengths, local.shape[0])
    return torch.where((local >= 0) & (local < sizes), local + (starts + 1), 0)


def group(check: Check, features: Stack, indices: Stack) -> Tensor:
    """(N, C) and (M, S) to (M, C, S), not contiguous. An index outside its sample gives zeros."""
    rows = rows_from_one(check, features, indices)
    table = F.pad(features.rows, (0, 0, 1, 0))
    return group_points(table.T[None], rows[None])[0].transpose(0, 1)
