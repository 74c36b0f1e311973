from collections.abc import Sequence

from torch import Tensor

from ...ops.pooling.voxel_pool import voxel_pool
from .._common.aliases import missing_attribute
from .._common.points import (
    furthest_point_sample,
    furthest_point_sample_with_dist,
    grouping_operation,
)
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
    "npu_furthest_point_sampling",
    "npu_group_points",
    "npu_voxel_pooling_train",
    "voxelization",
]

__getattr__ = missing_attribute("mx_driving.point")


def npu_voxel_pooling_train(
    geom_xyz: Tensor, input_features: Tensor, voxel_num: Sequence[int] | Tensor
) -> Tensor:
    """`voxops.voxel_pool`: (B, C, Y, X), stored channels-last."""
    return voxel_pool(geom_xyz, input_features, voxel_num)


def furthest_point_sampling(point_xyz: Tensor, num_points: int) -> Tensor:
    """(B, N, 3) to (B, num_points) int32."""
    return furthest_point_sample(point_xyz, num_points)


def group_points(features: Tensor, indices: Tensor) -> Tensor:
    """(B, C, N) and (B, M, S) to (B, C, M, S)."""
    return grouping_operation(features, indices)


npu_furthest_point_sampling = furthest_point_sampling
npu_group_points = group_points
