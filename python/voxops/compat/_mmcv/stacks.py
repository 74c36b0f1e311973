"""mmcv's stacks: the rows of all samples in one tensor, with a count for each sample."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..._checks import INDEX_TYPES, Check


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


def spans_of(lengths: Tensor, query_lengths: Tensor, queries: int) -> tuple[Tensor, Tensor]:
    """For each query, where its sample's points start and how many they are. Both are (M, 1)."""
    rows = torch.arange(queries, device=lengths.device)[:, None]
    sample = torch.searchsorted(query_lengths[:-1].cumsum(0), rows, right=True)
    return (lengths.cumsum(0) - lengths)[sample], lengths[sample]
