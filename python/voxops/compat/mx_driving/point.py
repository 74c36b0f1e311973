import math
from collections.abc import Sequence

from torch import Tensor

from ..._checks import Check
from ...ops.pooling.voxel_pool import voxel_pool
from .._common.aliases import missing_attribute
from .._common.casts import as_ints, held_for_backward
from .._common.points import (
    furthest_point_sample,
    furthest_point_sample_with_dist,
    gather_points,
)
from .._common.voxel_reductions import dynamic_scatter
from ._bev_pool import bev_pool, bev_pool_v2, bev_pool_v3
from ._voxelization import Voxelization, voxelization

__all__ = [
    "Voxelization",
    "bev_pool",
    "bev_pool_v2",
    "bev_pool_v3",
    "furthest_point_sample_with_dist",
    "furthest_point_sampling",
    "group_points",
    "npu_dynamic_scatter",
    "npu_furthest_point_sampling",
    "npu_group_points",
    "npu_voxel_pooling_train",
    "voxelization",
]

__getattr__ = missing_attribute("mx_driving.point")


def npu_voxel_pooling_train(
    geom_xyz: Tensor, input_features: Tensor, voxel_num: Sequence[int] | Tensor
) -> Tensor:
    """`voxops.voxel_pool`: (B, C, Y, X), stored channels-last.

    The features need only have a row for each point, so they may be (B * cams, ..., C).
    """
    Check("npu_voxel_pooling_train").tensors(geom_xyz=geom_xyz, input_features=input_features)
    points, rows = geom_xyz.shape[:-1], input_features.shape[:-1]
    if points[:1] != rows[:1] and math.prod(points) == math.prod(rows):
        input_features = input_features.reshape(*points, *input_features.shape[-1:])
    geom_xyz = held_for_backward(geom_xyz, input_features)
    return voxel_pool(geom_xyz, input_features, as_ints(voxel_num))


def furthest_point_sampling(point_xyz: Tensor, num_points: int) -> Tensor:
    """(B, N, 3) to (B, num_points) int32."""
    return furthest_point_sample(point_xyz, num_points)


def group_points(features: Tensor, indices: Tensor) -> Tensor:
    """(B, C, N) and (B, M, S) to (B, C, M, S)."""
    return gather_points(features, indices)


npu_dynamic_scatter = dynamic_scatter
npu_furthest_point_sampling = furthest_point_sampling
npu_group_points = group_points
