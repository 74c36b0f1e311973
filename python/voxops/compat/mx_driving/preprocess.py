from torch import Tensor, nn

from .._common.aliases import missing_attribute
from .._common.boxes import roipoint_pool3d as _pool
from ._boxes import points_in_box, points_in_boxes_all

__all__ = [
    "RoIPointPool3d",
    "npu_points_in_box",
    "npu_points_in_box_all",
    "points_in_box",
    "points_in_boxes_all",
    "roipoint_pool3d",
]

__getattr__ = missing_attribute("mx_driving.preprocess")

npu_points_in_box = points_in_box
npu_points_in_box_all = points_in_boxes_all


def roipoint_pool3d(
    num_sampled_points: int, points: Tensor, point_features: Tensor, boxes3d: Tensor
) -> tuple[Tensor, Tensor]:
    """`voxops.roipoint_pool3d`, with an int32 flag of 1 for each empty box in place of counts."""
    return _pool(points, point_features, boxes3d, num_sampled_points)


class RoIPointPool3d(nn.Module):
    """`roipoint_pool3d` as a module."""

    def __init__(self, num_sampled_points: int = 512) -> None:
        super().__init__()
        self.num_sampled_points = num_sampled_points

    def forward(
        self, points: Tensor, point_features: Tensor, boxes3d: Tensor
    ) -> tuple[Tensor, Tensor]:
        return roipoint_pool3d(self.num_sampled_points, points, point_features, boxes3d)
