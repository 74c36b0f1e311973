from torch import Tensor, nn

from ...ops.roipoint_pool3d import roipoint_pool3d as _pool
from .._aliases import missing_attribute

__all__ = ["RoIPointPool3d", "roipoint_pool3d"]

__getattr__ = missing_attribute("mx_driving.preprocess")


def roipoint_pool3d(
    num_sampled_points: int, points: Tensor, point_features: Tensor, boxes3d: Tensor
) -> tuple[Tensor, Tensor]:
    """`voxops.roipoint_pool3d`, with an int32 flag of 1 for each empty box in place of counts."""
    pooled, counts = _pool(points, point_features, boxes3d, num_sampled_points)
    return pooled, (counts == 0).int()


class RoIPointPool3d(nn.Module):
    """`roipoint_pool3d` as a module."""

    def __init__(self, num_sampled_points: int = 512) -> None:
        super().__init__()
        self.num_sampled_points = num_sampled_points

    def forward(
        self, points: Tensor, point_features: Tensor, boxes3d: Tensor
    ) -> tuple[Tensor, Tensor]:
        return roipoint_pool3d(self.num_sampled_points, points, point_features, boxes3d)
