"""Dynamic scatter and RoI-aware pooling, as mmcv and DrivingSDK have them. Both pass over NaN."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ..._checks import Check
from ...ops.pooling.roiaware_pool3d import roiaware_pool3d as _pool
from ...ops.voxels.scatter_reduce import scatter_reduce
from ...ops.voxels.unique_voxels import unique_voxels
from .casts import as_int, as_ints, held_for_backward
from .scatter import is_surely_finite


def dynamic_scatter(
    feats: Tensor, coors: Tensor, reduce_type: str = "max"
) -> tuple[Tensor, Tensor]:
    """Each voxel's features, and the distinct rows of `coors` that have no negative, ascending."""
    check = Check("dynamic_scatter")
    check.tensors(feats=feats, coors=coors)
    voxels, inverse, _ = unique_voxels(coors)
    return reduce_voxels(check, feats, inverse, len(voxels), reduce_type), voxels.to(coors.dtype)


def reduce_voxels(
    check: Check, feats: Tensor, inverse: Tensor, size: int, reduce_type: str
) -> Tensor:
    reduce = check.choice("reduce_type", reduce_type, ("max", "mean", "sum"))
    if feats.shape[:1] != inverse.shape:
        check.bad_shape("feats", feats, "(N, C)", N=len(inverse))
    if reduce == "max" and not is_surely_finite(feats):
        feats = feats.masked_fill(feats.isnan(), -math.inf)
    return scatter_reduce(feats, inverse, size, reduce=reduce)


def roiaware_pool3d(
    rois: Tensor,
    pts: Tensor,
    pts_feature: Tensor,
    out_size: int | Sequence[int],
    max_pts_per_voxel: int,
    mode: int,
) -> Tensor:
    """`voxops.roiaware_pool3d`. `mode` is 0 for the maximum and 1 for the mean.

    A cell keeps `max_pts_per_voxel - 1` points, as the originals' lists start with their length.
    """
    check = Check("roiaware_pool3d")
    check.tensors(rois=rois, pts=pts, pts_feature=pts_feature)
    if (slots := check.size("max_pts_per_voxel", as_int(max_pts_per_voxel))) == 0:
        check.fail(ValueError, "max_pts_per_voxel", "be positive", slots)
    if as_int(mode) not in (0, 1):
        check.fail(ValueError, "mode", "be 0 for the maximum or 1 for the mean", repr(mode))
    points, boxes = (held_for_backward(t.detach(), pts_feature) for t in (pts, rois))

    def pool(features: Tensor, reduce: str) -> Tensor:
        size = as_ints(as_int(out_size))
        return _pool(points, features, boxes, size, reduce=reduce, max_points=slots - 1)

    if mode == 1 or is_surely_finite(pts_feature):
        return pool(pts_feature, "mean" if mode == 1 else "max")
    pooled = pool(pts_feature.masked_fill(pts_feature.isnan(), -math.inf), "max")
    return pooled.masked_fill(torch.isneginf(pooled), 0)
