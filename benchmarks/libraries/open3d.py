"""Open3D uses every core, whatever torch does. Its searches' times include building the tree."""

import math
from functools import partial
from typing import Any

import numpy as np
import open3d
import torch
from torch import Tensor

import voxops

from .. import workloads
from ..comparison import Comparison, close
from ..sensors import Sensors

_RADIUS, _SLOTS = 0.5, 32


def _shared(cloud: Tensor) -> Any:
    return open3d.core.Tensor.from_numpy(cloud[0].numpy())


def _knn(sensors: Sensors) -> Comparison:
    queries, points = workloads.sampled_cloud(sensors)

    def squares() -> Tensor:
        search = open3d.core.nns.NearestNeighborSearch(_shared(points))
        search.knn_index()
        return torch.from_numpy(search.knn_search(_shared(queries), 3)[1].numpy())

    return Comparison(
        partial(voxops.knn, points, queries, 3), squares, lambda a, b: close(a[0][0], b.sqrt())
    )


def _ball_query(sensors: Sensors) -> Comparison:
    """It keeps a ball's nearest points, not its first, so only their number is compared."""
    points, centers = workloads.sampled_cloud(sensors)

    def counts() -> Tensor:
        search = open3d.core.nns.NearestNeighborSearch(_shared(points))
        search.hybrid_index(_RADIUS)
        return torch.from_numpy(search.hybrid_search(_shared(centers), _RADIUS, _SLOTS)[2].numpy())

    ours = partial(voxops.ball_query, points, centers, _RADIUS, _SLOTS)
    return Comparison(ours, counts, lambda a, b: a[1][0] == b)


def _as_cloud(points: Tensor) -> Any:
    return open3d.utility.Vector3dVector(points[0].double().numpy())


def _furthest_points(sensors: Sensors) -> Comparison:
    points, centers = workloads.sampled_cloud(sensors)
    cloud, count = open3d.geometry.PointCloud(_as_cloud(points)), centers.shape[1]

    def chosen_by_both(indices: Tensor, sample: Any) -> Tensor:
        theirs = torch.from_numpy(np.asarray(sample.points)).float()
        return (points[0, indices[0], None] == theirs).all(2).any(1)

    return Comparison(
        partial(voxops.furthest_point_sample, points, count),
        partial(cloud.farthest_point_down_sample, count),
        chosen_by_both,
    )


def _points_in_boxes(sensors: Sensors) -> Comparison:
    points, boxes = workloads.boxes("points_in_boxes_mask", sensors)
    cloud, oriented = _as_cloud(points), []
    for x, y, z, *size, yaw in boxes[0].tolist():
        cos, sin = math.cos(yaw), math.sin(yaw)
        turn = [[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]
        oriented.append(open3d.geometry.OrientedBoundingBox([x, y, z + size[2] / 2], turn, size))
    return Comparison(
        partial(voxops.points_in_boxes_mask, points, boxes),
        lambda: [box.get_point_indices_within_bounding_box(cloud) for box in oriented],
        lambda mask, lists: mask[0].sum(0) == torch.tensor(list(map(len, lists))),
    )


COMPARISONS = {
    "ball_query pointrcnn": _ball_query,
    "furthest_point_sample pointrcnn": _furthest_points,
    "knn pointrcnn": _knn,
    "points_in_boxes_mask proposals": _points_in_boxes,
}
