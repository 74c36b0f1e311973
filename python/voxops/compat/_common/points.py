"""PointNet++'s calls, as mmcv and DrivingSDK have them. Indices are int32, results contiguous."""

import torch
from torch import Tensor

from ..._checks import Check
from ...ops.points.furthest_point_sample import furthest_point_sample as _sample
from ...ops.points.furthest_point_sample import sample_by_distances
from ...ops.points.group_points import group_points
from ...ops.points.interpolate_points import interpolate_points
from ...ops.points.knn import knn as _knn
from .casts import as_int, held_for_backward


def furthest_point_sample(points_xyz: Tensor, num_points: int) -> Tensor:
    """(B, N, 3) to (B, num_points)."""
    return _sample(points_xyz, as_int(num_points)).int()


def furthest_point_sample_with_dist(points_dist: Tensor, num_points: int) -> Tensor:
    """(B, N, N), the distance between each two points, to (B, num_points)."""
    return sample_by_distances(points_dist, as_int(num_points)).int()


@torch.no_grad()
def knn(k: int, xyz: Tensor, center_xyz: Tensor | None = None, transposed: bool = False) -> Tensor:
    """(B, N, 3) and (B, M, 3), or (B, 3, N) and (B, 3, M) if `transposed`, to (B, k, M)."""
    center_xyz = xyz if center_xyz is None else center_xyz
    Check("knn").tensors(xyz=xyz, center_xyz=center_xyz)
    if transposed:
        xyz, center_xyz = xyz.mT, center_xyz.mT
    return _knn(xyz, center_xyz, as_int(k))[1].int().mT.contiguous()


@torch.no_grad()  # models divide by these distances, and are trained with them held constant
def three_nn(target: Tensor, source: Tensor) -> tuple[Tensor, Tensor]:
    """The distances to each target's three nearest sources, and their indices: (B, M, 3) each."""
    distances, indices = _knn(source, target, 3)
    return distances, indices.int()


def three_interpolate(features: Tensor, indices: Tensor, weight: Tensor) -> Tensor:
    """(B, C, N), and (B, M, 3) twice, to (B, C, M)."""
    Check("three_interpolate").tensors(features=features, indices=indices, weight=weight)
    held = (held_for_backward(tensor, features) for tensor in (indices, weight))
    return interpolate_points(features, *held)


def gather_points(features: Tensor, indices: Tensor) -> Tensor:
    """(B, C, N) and (B, ...) to (B, C, ...)."""
    Check("group_points").tensors(features=features, indices=indices)
    return group_points(features, held_for_backward(indices, features))
