"""PointNet++'s calls, as mmcv and DrivingSDK have them. Indices are int32, results contiguous."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..._checks import INDEX_TYPES, Check
from ...ops.points.furthest_point_sample import furthest_point_sample as _sample
from ...ops.points.furthest_point_sample import sample_by_distances
from ...ops.points.group_points import group_points
from ...ops.points.interpolate_points import interpolate_points
from ...ops.points.knn import knn as _knn


def furthest_point_sample(points_xyz: Tensor, num_points: int) -> Tensor:
    """(B, N, 3) to (B, num_points)."""
    return _sample(points_xyz, num_points).int()


def furthest_point_sample_with_dist(points_dist: Tensor, num_points: int) -> Tensor:
    """(B, N, N), the distance between each two points, to (B, num_points)."""
    return sample_by_distances(points_dist, num_points).int()


@torch.no_grad()
def knn(k: int, xyz: Tensor, center_xyz: Tensor | None = None, transposed: bool = False) -> Tensor:
    """(B, N, 3) and (B, M, 3), or (B, 3, N) and (B, 3, M) if `transposed`, to (B, k, M)."""
    center_xyz = xyz if center_xyz is None else center_xyz
    Check("knn").tensors(xyz=xyz, center_xyz=center_xyz)
    if transposed:
        xyz, center_xyz = xyz.mT, center_xyz.mT
    return _knn(xyz, center_xyz, k)[1].int().mT.contiguous()


@torch.no_grad()  # models divide by these distances, and are trained with them held constant
def three_nn(target: Tensor, source: Tensor) -> tuple[Tensor, Tensor]:
    """The distances to each target's three nearest sources, and their indices: (B, M, 3) each."""
    distances, indices = _knn(source, target, 3)
    return distances, indices.int()


def three_interpolate(features: Tensor, indices: Tensor, weight: Tensor) -> Tensor:
    """(B, C, N), and (B, M, 3) twice, to (B, C, M)."""
    return interpolate_points(features, indices, weight)


def grouping_operation(
    features: Tensor,
    indices: Tensor,
    features_batch_cnt: Tensor | None = None,
    indices_batch_cnt: Tensor | None = None,
) -> Tensor:
    """(B, C, N) and (B, M, S) to (B, C, M, S). With the counts, (N, C) and (M, S) to (M, C, S)."""
    if features_batch_cnt is None or indices_batch_cnt is None:
        return group_points(features, indices)
    samples = unstack(
        Check("grouping_operation"),
        {"features": features, "indices": indices},
        {"features_batch_cnt": features_batch_cnt, "indices_batch_cnt": indices_batch_cnt},
    )
    groups = []
    for rows, picks in samples:
        # Callers give an empty ball the index 0, even in a sample that has no points.
        table = rows if rows.shape[1] > 0 else F.pad(rows, (0, 0, 0, 1))
        groups.append(group_points(table.mT, picks)[0].transpose(0, 1))
    return torch.cat(groups).contiguous()


def unstack(
    check: Check, stacks: dict[str, Tensor], counts: dict[str, Tensor]
) -> list[tuple[Tensor, Tensor]]:
    """Each sample's rows of the two stacks, as batches of one."""
    check.tensors(**stacks)
    check.tensors(**counts)
    samples = next(iter(counts.values())).numel()
    parts = []
    for (name, stack), (counts_name, count) in zip(stacks.items(), counts.items(), strict=True):
        if stack.ndim != 2:
            check.bad_shape(name, stack, "(rows, columns) when it is stacked")
        check.dtype(counts_name, count, INDEX_TYPES)
        check.shape(counts_name, count, (samples,))
        sizes = count.tolist() or [0]
        if min(sizes) < 0 or sum(sizes) != len(stack):
            check.fail(ValueError, counts_name, f"share out {name}'s {len(stack)} rows", sizes)
        parts.append(stack[None].split(sizes, 1))
    return list(zip(*parts, strict=True))
