from collections.abc import Sequence

from torch import Tensor

from ...ops.voxel_pool import voxel_pool
from .._aliases import missing_attribute
from ._bev_pool import bev_pool, bev_pool_v2, bev_pool_v3

__all__ = ["bev_pool", "bev_pool_v2", "bev_pool_v3", "npu_voxel_pooling_train"]

__getattr__ = missing_attribute("mx_driving.point")


def npu_voxel_pooling_train(
    geom_xyz: Tensor, input_features: Tensor, voxel_num: Sequence[int] | Tensor
) -> Tensor:
    """`voxops.voxel_pool`: (B, C, Y, X), stored channels-last."""
    return voxel_pool(geom_xyz, input_features, voxel_num)
