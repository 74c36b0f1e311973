"""Sampling, neighbours and grouping. Indices are int32, and every result is contiguous."""

import torch
from torch import Tensor

from ..._checks import Check
from ...ops.points.ball_query import ball_query as _ball_query
from ...ops.points.group_points import group_points
from .._common.points import (
    furthest_point_sample,
    furthest_point_sample_with_dist,
    grouping_operation,
    knn,
    three_interpolate,
    three_nn,
    unstack,
)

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
    if xyz_batch_cnt is None or center_xyz_batch_cnt is None:
        return _ball_query(xyz, center_xyz, max_radius, sample_num, min_radius=min_radius)[0].int()
    samples = unstack(
        Check("ball_query"),
        {"xyz": xyz, "center_xyz": center_xyz},
        {"xyz_batch_cnt": xyz_batch_cnt, "center_xyz_batch_cnt": center_xyz_batch_cnt},
    )
    found = [_ball_query(*pair, max_radius, sample_num, min_radius=min_radius) for pair in samples]
    indices, counts = (torch.cat(parts, 1)[0] for parts in zip(*found, strict=True))
    indices[:, :1].masked_fill_(counts[:, None] == 0, -1)
    return indices.int()


def gather_points(features: Tensor, indices: Tensor) -> Tensor:
    """(B, C, N) and (B, M) to (B, C, M)."""
    return group_points(features, indices)
