"""From rows at sites to a dense grid."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .._checks import INDEX_TYPES, Check
from ..reference._common.tracing import is_tracing


def check_rows(check: Check, features: Tensor, coords: Tensor, axes: int) -> None:
    """There is one row of features for each site."""
    check.tensors(features=features, coords=coords)
    check.dtype("coords", coords, INDEX_TYPES)
    if coords.ndim != 2 or coords.shape[1] != 1 + axes:
        check.bad_shape("coords", coords, f"(N, {1 + axes}), a sample and {axes} axes")
    if features.ndim != 2 or features.shape[0] != coords.shape[0]:
        check.bad_shape("features", features, "(N, C)", N=coords.shape[0])


def to_dense(
    features: Tensor, coords: Tensor, sizes: Sequence[int], channels_first: bool = True
) -> Tensor:
    """`sizes` are the batch's and the grid's. The result is contiguous."""
    check = Check("dense")
    check_rows(check, features, coords, len(sizes) - 1)
    if coords.is_cpu and not is_tracing():  # indexing would wrap a negative one around
        outside = ((coords < 0) | (coords >= coords.new_tensor(sizes))).any(1)
        if outside.any():
            row = int(outside.nonzero()[0])
            got = f"{tuple(coords[row].tolist())} in row {row}"
            check.fail(IndexError, "coords", f"lie in a batch of {tuple(sizes)}", got)
    # Always a copy, so that the caller may change its coordinates before the backward pass.
    samples, *axes = coords.to(torch.int64, copy=True).unbind(1)
    channels = features.shape[1]
    if not channels_first:
        return features.new_zeros(*sizes, channels).index_put_((samples, *axes), features)
    # `grid[samples, :, ...] = features` would write to a view, whose backward pass copies the grid.
    grid = features.new_zeros(sizes[0], channels, *sizes[1:])
    filled: Tensor = torch.ops.aten.index_put_(grid, [samples, None, *axes], features)
    return filled
