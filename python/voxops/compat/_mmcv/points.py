"""Sampling, neighbours and grouping. Indices are int32, and every result is contiguous."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..._checks import INDEX_TYPES, Check
from ...ops.points.ball_query import ball_query as _ball_query
from ...ops.points.group_points import group_points
from .._common.casts import as_int, as_number
from .._common.points import (
    furthest_point_sample,
    furthest_point_sample_with_dist,
    gather_points,
    knn,
    three_interpolate,
    three_nn,
)
from .stacks import Stack, lengths_of, spans_of

# With the shared calls, which `patching` and the pickles of release 0.1.0 look for here.
__all__ = [
    "ball_query",
    "furthest_point_sample",
    "furthest_point_sample_with_dist",
    "gather_points",
    "grouping_operation",
    "knn",
    "three_interpolate",
    "three_nn",
]


def ball_query(
    min_radius: float,
    max_radius: float,
    sample_num: int,
    xyz: Tensor,
    center_xyz: Tensor,
    xyz_batch_cnt: Tensor | None = None,
    center_xyz_batch_cnt: Tensor | None = None,
) -> Tensor:
    """(B, N, 3) and (B, M, 3) to (B, M, sample_num).

    With the counts, samples are stacked: (N, 3) and (M, 3) to (M, sample_num). Indices then start
    anew in each sample, and an empty ball's first is -1.
    """
    ball, inner = (as_number(max_radius), as_int(sample_num)), as_number(min_radius)
    if xyz_batch_cnt is None or center_xyz_batch_cnt is None:
        return _ball_query(xyz, center_xyz, *ball, min_radius=inner)[0].int()
    lengths, center_lengths = lengths_of(
        Check("ball_query"),
        Stack("xyz", xyz, xyz_batch_cnt),
        Stack("center_xyz", center_xyz, center_xyz_batch_cnt),
    )
    rows, counts = _ball_query(
        xyz, center_xyz, *ball, min_radius=inner, lengths=lengths, center_lengths=center_lengths
    )
    starts, _ = spans_of(lengths, center_lengths, center_xyz.shape[0])
    empty = counts[:, None] == 0
    indices = (rows - starts).int().masked_fill_(empty, 0)
    indices[:, :1].masked_fill_(empty, -1)
    return indices


def grouping_operation(
    features: Tensor,
    indices: Tensor,
    features_batch_cnt: Tensor | None = None,
    indices_batch_cnt: Tensor | None = None,
) -> Tensor:
    """(B, C, N) and (B, M, S) to (B, C, M, S).

    With the counts, (N, C) and (M, S) to (M, C, S). An index outside its sample then gives zeros.
    """
    if features_batch_cnt is None or indices_batch_cnt is None:
        return gather_points(features, indices)
    check = Check("grouping_operation")
    lengths = lengths_of(
        check,
        Stack("features", features, features_batch_cnt),
        Stack("indices", indices, indices_batch_cnt),
    )
    check.dtype("indices", indices, INDEX_TYPES)
    starts, sizes = spans_of(*lengths, indices.shape[0])
    table = F.pad(features, (0, 0, 1, 0))  # its first row is the zeros
    rows = torch.where((indices >= 0) & (indices < sizes), indices + (starts + 1), 0)
    return group_points(table.T[None], rows[None])[0].transpose(0, 1).contiguous()
