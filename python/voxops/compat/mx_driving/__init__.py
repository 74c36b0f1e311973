"""DrivingSDK's calls, with its argument orders, defaults, types and layouts."""

from .._aliases import missing_attribute
from . import _C, point, preprocess
from ._sampling import grid_sampler3d_v1
from .point import bev_pool, bev_pool_v2, bev_pool_v3, npu_voxel_pooling_train
from .preprocess import RoIPointPool3d, roipoint_pool3d

__all__ = [
    "_C",
    "RoIPointPool3d",
    "bev_pool",
    "bev_pool_v2",
    "bev_pool_v3",
    "grid_sampler3d_v1",
    "npu_voxel_pooling_train",
    "point",
    "preprocess",
    "roipoint_pool3d",
]

__getattr__ = missing_attribute("mx_driving")
