"""Each operator that has no channels, on a uniform cloud of any size and type."""

import math

import torch

from .jobs import Variant


def arguments(v: Variant) -> dict[str, tuple[object, ...]]:
    """By operator. One that takes no batch gets the first element."""
    side, few = math.sqrt(v.places), v.places // 4
    points = torch.rand(v.batch, v.places, 3) * torch.tensor([side, side, 2])
    boxes = torch.cat([points[:, :few], 1 + 3 * torch.rand(v.batch, few, 4)], 2)
    points, boxes = points.to(v.dtype), boxes.to(v.dtype)
    space = (0.5, 0.5, 1), (0, 0, 0, side, side, 2)
    return {
        "furthest_point_sample": (points, few),
        "ball_query": (points, points[:, :few], 2.0, 16),
        "knn": (points[:, :few], points, 3),
        "voxelize": (points[0], *space, 5, v.places),
        "voxel_coords": (points, *space),
        "points_in_boxes": (points, boxes),
        "points_in_boxes_mask": (points, boxes),
        "box_iou_bev": (boxes[0], boxes[0]),
        "box_iou3d": (boxes[0], boxes[0]),
        "nms_bev": (boxes[0], torch.rand(few), 0.5),
    }
