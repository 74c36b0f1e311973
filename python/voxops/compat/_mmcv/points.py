"""Sampling, neighbours and grouping. Indices are int32, and every result is contiguous."""

from torch import Tensor

from ..._checks import Check
from ...ops.points.ball_query import ball_query as _ball_query
from .._common.casts import as_int, as_number
from .._common.points import (
    furthest_point_sample,
    furthest_point_sample_with_dist,
    gather_points,
    knn,
    three_interpolate,
    three_nn,
)
from .._common.stacks import Stack, group, query_balls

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
    points = Stack("xyz", xyz, xyz_batch_cnt)
    centers = Stack("center_xyz", center_xyz, center_xyz_batch_cnt)
    return query_balls(Check("ball_query"), points, centers, *ball, inner)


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
    return group(
        Check("grouping_operation"),
        Stack("features", features, features_batch_cnt),
        Stack("indices", indices, indices_batch_cnt),
    ).contiguous()
