"""`pointnet2_stack_cuda`: PointNet++ on stacked clouds, with features as (N, C).

The sizes that lead some calls are read only where no input tensor has them.
"""

import torch
from torch import Tensor

from ..._checks import INDEX_TYPES, Check
from ...ops.points.furthest_point_sample import furthest_point_sample
from ...ops.points.interpolate_points import interpolate_points
from ...ops.points.knn import knn
from ...ops.points.voxel_query import voxel_query
from ...ops.voxels.scatter_reduce import scatter_reduce
from .._common.stacks import Stack, group, lengths_of, query_balls, rows_from_one
from . import vector_pool
from .buffers import add, write
from .pointnet2_batch import farthest_point_sampling_wrapper


def ball_query_wrapper(
    B: int,
    M: int,
    radius: float,
    S: int,
    new_xyz: Tensor,
    new_xyz_batch_cnt: Tensor,
    xyz: Tensor,
    xyz_batch_cnt: Tensor,
    idx: Tensor,
    /,
) -> None:
    """Indices start anew in each sample, and an empty ball's first is -1."""
    check = Check("ball_query_wrapper")
    points, centers = Stack("xyz", xyz, xyz_batch_cnt), Stack("new_xyz", new_xyz, new_xyz_batch_cnt)
    _write_balls(check, idx, query_balls(check, points, centers, radius, S))


def voxel_query_wrapper(
    M: int,
    Z: int,
    Y: int,
    X: int,
    S: int,
    radius: float,
    z_range: int,
    y_range: int,
    x_range: int,
    new_xyz: Tensor,
    xyz: Tensor,
    cells: Tensor,
    table: Tensor,
    idx: Tensor,
    /,
) -> None:
    """Indices are rows of the stack, and an empty ball's first is -1."""
    rows, counts = voxel_query(xyz, new_xyz, cells, table, radius, (z_range, y_range, x_range), S)
    rows[:, :1].masked_fill_(counts[:, None] == 0, -1)
    _write_balls(Check("voxel_query_wrapper"), idx, rows)


def _write_balls(check: Check, idx: Tensor, rows: Tensor) -> None:
    """Of an empty ball, only the -1 in its first slot."""
    is_first = torch.arange(rows.shape[1], device=rows.device) == 0
    write(check, idx=(idx, rows, is_first | (rows[:, :1] >= 0)))


def stack_farthest_point_sampling_wrapper(
    xyz: Tensor, scratch: Tensor, xyz_batch_cnt: Tensor, idx: Tensor, num_samples: Tensor, /
) -> None:
    """`num_samples[b]` rows of the stack from each sample, one after another."""
    check = Check("stack_farthest_point_sampling_wrapper")
    check.tensors(xyz_batch_cnt=xyz_batch_cnt, num_samples=num_samples)
    check.dtype("num_samples", num_samples, INDEX_TYPES)
    check.shape("num_samples", num_samples, (xyz_batch_cnt.numel(),))
    most = max([0, *num_samples.tolist()])
    # A sample with no points is left out, unless some are asked of it, which is an error.
    used = (xyz_batch_cnt != 0) | (num_samples != 0)
    rows = furthest_point_sample(xyz, most, lengths=xyz_batch_cnt[used])
    write(check, idx=(idx, rows[torch.arange(most, device=xyz.device) < num_samples[used, None]]))


@torch.no_grad()
def group_points_wrapper(
    B: int,
    M: int,
    C: int,
    S: int,
    features: Tensor,
    features_batch_cnt: Tensor,
    idx: Tensor,
    idx_batch_cnt: Tensor,
    out: Tensor,
    /,
) -> None:
    """To (M, C, S). Indices start anew in each sample."""
    check = Check("group_points_wrapper")
    stacks = Stack("features", features, features_batch_cnt), Stack("idx", idx, idx_batch_cnt)
    write(check, out=(out, group(check, *stacks)))


@torch.no_grad()
def group_points_grad_wrapper(
    B: int,
    M: int,
    C: int,
    N: int,
    S: int,
    grad: Tensor,
    idx: Tensor,
    idx_batch_cnt: Tensor,
    features_batch_cnt: Tensor,
    grad_features: Tensor,
    /,
) -> None:
    check = Check("group_points_grad_wrapper")
    features = Stack("features", grad_features, features_batch_cnt)
    rows = rows_from_one(check, features, Stack("idx", idx, idx_batch_cnt)) - 1
    check.tensors(grad=grad, idx=idx)
    check.shape("grad", grad, (len(idx), C, idx.shape[1]))
    add(check, grad_features, scatter_reduce(grad.mT.flatten(0, 1), rows.flatten(), N))


@torch.no_grad()
def three_nn_wrapper(
    unknown: Tensor,
    unknown_batch_cnt: Tensor,
    known: Tensor,
    known_batch_cnt: Tensor,
    dist2: Tensor,
    idx: Tensor,
    /,
) -> None:
    """Indices are rows of the stack. A missing neighbour is the sample's first row, at inf.

    For an empty sample it is row 0, where the original's may lie beyond the stack.
    """
    check = Check("three_nn_wrapper")
    lengths, query_lengths = lengths_of(
        check, Stack("known", known, known_batch_cnt), Stack("unknown", unknown, unknown_batch_cnt)
    )
    distances, rows = knn(known, unknown, 3, lengths=lengths, query_lengths=query_lengths)
    write(check, dist2=(dist2, distances.square()), idx=(idx, rows))


@torch.no_grad()
def three_interpolate_wrapper(
    features: Tensor, idx: Tensor, weight: Tensor, out: Tensor, /
) -> None:
    check = Check("three_interpolate_wrapper")
    check.tensors(features=features)
    if features.ndim != 2:
        check.bad_shape("features", features, "(N, C)")
    write(check, out=(out, interpolate_points(features.T, idx, weight).T))


@torch.no_grad()
def three_interpolate_grad_wrapper(
    grad: Tensor, idx: Tensor, weight: Tensor, grad_features: Tensor, /
) -> None:
    check = Check("three_interpolate_grad_wrapper")
    check.tensors(grad=grad, idx=idx, weight=weight, grad_features=grad_features)
    if grad.ndim != 2:
        check.bad_shape("grad", grad, "(M, C)")
    check.shape("idx", idx, (len(grad), 3))
    check.shape("weight", weight, idx.shape)
    terms = (grad[:, None] * weight[..., None]).flatten(0, 1)
    add(check, grad_features, scatter_reduce(terms, idx.flatten(), len(grad_features)))


FUNCTIONS = (
    ball_query_wrapper,
    voxel_query_wrapper,
    farthest_point_sampling_wrapper,
    stack_farthest_point_sampling_wrapper,
    group_points_wrapper,
    group_points_grad_wrapper,
    three_nn_wrapper,
    three_interpolate_wrapper,
    three_interpolate_grad_wrapper,
    *vector_pool.FUNCTIONS,
)
