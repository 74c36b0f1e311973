"""`pointnet2_batch_cuda`: PointNet++ on clouds of one size, with features as (B, C, N).

The sizes that lead each call are read only where no input tensor has them.
"""

import torch
from torch import Tensor

from ..._checks import Check
from ...ops.points._gather import scatter_add
from ...ops.points.ball_query import ball_query
from ...ops.points.furthest_point_sample import furthest_point_sample
from ...ops.points.group_points import group_points
from ...ops.points.interpolate_points import interpolate_points
from ...ops.points.knn import knn
from .buffers import add, write


def ball_query_wrapper(
    B: int, N: int, M: int, radius: float, S: int, new_xyz: Tensor, xyz: Tensor, idx: Tensor, /
) -> None:
    """An empty ball's slots are left alone."""
    rows, counts = ball_query(xyz, new_xyz, radius, S)
    write(Check("ball_query_wrapper"), idx=(idx, rows, counts[..., None] > 0))


def farthest_point_sampling_wrapper(
    B: int, N: int, M: int, xyz: Tensor, scratch: Tensor, idx: Tensor, /
) -> None:
    write(Check("farthest_point_sampling_wrapper"), idx=(idx, furthest_point_sample(xyz, M)))


@torch.no_grad()
def three_nn_wrapper(
    B: int, M: int, N: int, unknown: Tensor, known: Tensor, dist2: Tensor, idx: Tensor, /
) -> None:
    distances, indices = knn(known, unknown, 3)
    write(Check("three_nn_wrapper"), dist2=(dist2, distances.square()), idx=(idx, indices))


@torch.no_grad()
def gather_points_wrapper(
    B: int, C: int, N: int, M: int, features: Tensor, idx: Tensor, out: Tensor, /
) -> None:
    write(Check("gather_points_wrapper"), out=(out, group_points(features, idx)))


def gather_points_grad_wrapper(
    B: int, C: int, N: int, M: int, grad: Tensor, idx: Tensor, grad_features: Tensor, /
) -> None:
    _spread(Check("gather_points_grad_wrapper"), grad, idx, N, grad_features)


@torch.no_grad()
def group_points_wrapper(
    B: int, C: int, N: int, M: int, S: int, features: Tensor, idx: Tensor, out: Tensor, /
) -> None:
    write(Check("group_points_wrapper"), out=(out, group_points(features, idx)))


def group_points_grad_wrapper(
    B: int, C: int, N: int, M: int, S: int, grad: Tensor, idx: Tensor, grad_features: Tensor, /
) -> None:
    _spread(Check("group_points_grad_wrapper"), grad, idx, N, grad_features)


@torch.no_grad()
def three_interpolate_wrapper(
    B: int, C: int, N: int, M: int, features: Tensor, idx: Tensor, weight: Tensor, out: Tensor, /
) -> None:
    write(Check("three_interpolate_wrapper"), out=(out, interpolate_points(features, idx, weight)))


@torch.no_grad()
def three_interpolate_grad_wrapper(
    B: int,
    C: int,
    M: int,
    N: int,
    grad: Tensor,
    idx: Tensor,
    weight: Tensor,
    grad_features: Tensor,
    /,
) -> None:
    check = Check("three_interpolate_grad_wrapper")
    check.tensors(grad=grad, weight=weight)
    check.shape("grad", grad, (B, C, M))
    check.shape("weight", weight, (B, M, 3))
    _spread(check, grad[..., None] * weight[:, None], idx, N, grad_features)


@torch.no_grad()
def _spread(check: Check, grad: Tensor, idx: Tensor, points: int, grad_features: Tensor) -> None:
    check.tensors(grad=grad, idx=idx, grad_features=grad_features)
    check.shape("idx", idx, (*grad.shape[:1], *grad.shape[2:]))
    add(check, grad_features, scatter_add(grad, idx, points))


FUNCTIONS = (
    ball_query_wrapper,
    farthest_point_sampling_wrapper,
    three_nn_wrapper,
    gather_points_wrapper,
    gather_points_grad_wrapper,
    group_points_wrapper,
    group_points_grad_wrapper,
    three_interpolate_wrapper,
    three_interpolate_grad_wrapper,
)
