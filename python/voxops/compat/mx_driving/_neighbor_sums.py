"""Weighted sums over neighbours that have been found already."""

import torch
from torch import Tensor

from ..._checks import Check
from ..._widening import widened
from ...ops.points.interpolate_points import interpolate_points
from ...ops.voxels.scatter_reduce import scatter_reduce
from .._common.casts import as_indices
from ._ranges import can_read


def graph_softmax(src: Tensor, index: Tensor) -> Tensor:
    """The softmax among the rows of `src` that have the same `index`, column by column."""
    check = Check("graph_softmax")
    check.tensors(src=src, index=index)
    check.floats(src=src)
    if src.ndim == 0:
        check.bad_shape("src", src, "(E, ...)")
    check.shape("index", index, src.shape[:1])
    scores, index = widened(src), as_indices(index)
    if can_read(index) and len(index) > 0 and index.min() < 0:
        check.fail(IndexError, "index", "not be negative", index.min().item())
    peaks = scatter_reduce(scores.detach(), index, reduce="max")
    powers = (scores - peaks.index_select(0, index)).exp()
    return (powers / scatter_reduce(powers, index, len(peaks)).index_select(0, index)).to(src.dtype)


def assign_score_withk(
    scores: Tensor,
    point_features: Tensor,
    center_features: Tensor,
    knn_idx: Tensor,
    aggregate: str = "sum",
) -> Tensor:
    """PAConv's (B, O, P, K): the sum over M of each score times a neighbour less the first.

    `scores` is (B, P, K, M), the features (B, N, M, O) and `knn_idx` (B, P, K). As in DrivingSDK,
    `aggregate` changes nothing.
    """
    check = Check("assign_score_withk")
    features = {"point_features": point_features, "center_features": center_features}
    check.tensors(scores=scores, **features, knn_idx=knn_idx)
    if scores.ndim != 4:
        check.bad_shape("scores", scores, "(B, P, K, M)")
    batches, points, neighbors, kernels = scores.shape
    if point_features.ndim != 4 or point_features.shape[::2] != (batches, kernels):
        check.bad_shape("point_features", point_features, "(B, N, M, O)", B=batches, M=kernels)
    check.shape("center_features", center_features, point_features.shape)
    check.shape("knn_idx", knn_idx, scores.shape[:3])
    if can_read(knn_idx):
        check.indices("knn_idx", knn_idx, point_features.shape[1])
    table = torch.stack([point_features, center_features], 3).flatten(1, 3).mT
    # Each term is beside its opposite, as the difference of two long sums would lose digits.
    pairs = torch.stack([knn_idx, knn_idx[..., :1].expand_as(knn_idx)], -1).long()
    places = torch.arange(2 * kernels, device=scores.device).view(kernels, 2)
    rows, weights = pairs[..., None, :] * (2 * kernels) + places, torch.stack([scores, -scores], -1)
    sums = interpolate_points(table, *(taps.flatten(3).flatten(1, 2) for taps in (rows, weights)))
    return torch.unflatten(sums, 2, (points, neighbors)).contiguous()
