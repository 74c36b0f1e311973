"""The calls of DrivingSDK's compiled module. As there, none records a gradient."""

import torch
from torch import Tensor

from ... import _pickling
from ..._checks import FLOAT_TYPES, INDEX_TYPES, Check
from ..._widening import widened
from ...ops.pooling.voxel_pool import voxel_pool
from ...ops.sampling.grid_sample3d import MODE_NAMES, PADDING_NAMES
from .._common import focal_loss
from .._common.aliases import missing_attribute
from .._common.casts import as_ints
from ._bev_pool_calls import (
    npu_bev_pool,
    npu_bev_pool_backward,
    npu_bev_pool_v2,
    npu_bev_pool_v2_backward,
)
from ._voxel_codes import point_to_voxel, unique_voxel, voxel_to_point
from .preprocess import roipoint_pool3d

__all__ = [
    "grid_sampler3d_grad_v1",
    "npu_bev_pool",
    "npu_bev_pool_backward",
    "npu_bev_pool_v2",
    "npu_bev_pool_v2_backward",
    "npu_roipoint_pool3d_forward",
    "point_to_voxel",
    "sigmoid_focal_loss",
    "sigmoid_focal_loss_backward",
    "unique_voxel",
    "voxel_pool_train_backward",
    "voxel_pooling_train",
    "voxel_to_point",
]

__getattr__ = missing_attribute("mx_driving._C")


@torch.no_grad()
def grid_sampler3d_grad_v1(
    grad: Tensor, x: Tensor, grid: Tensor, interpolation: int, padding: int, align: bool
) -> tuple[Tensor, Tensor]:
    """The gradients of `x`, stored channels-last, and of `grid`.

    `interpolation` is 0, 1 or 2 for bilinear, nearest or bicubic, and `padding` for zeros, border
    or reflection.
    """
    check = Check("grid_sampler3d_grad_v1")
    check.tensors(grad=grad, x=x, grid=grid)
    interpolation, padding = as_ints((interpolation, padding))
    for name, code in (("interpolation", interpolation), ("padding", padding)):
        if check.size(name, code) > 2:
            check.fail(ValueError, name, "be 0, 1 or 2", code)
    sampling = MODE_NAMES[interpolation], PADDING_NAMES[padding], bool(align)
    dx, dgrid = torch.ops.voxops.grid_sample3d_backward(grad, x, grid, *sampling, True, True)
    return dx.contiguous(memory_format=torch.channels_last_3d), dgrid


@torch.no_grad()
def npu_roipoint_pool3d_forward(
    num_sampled_points: int, points: Tensor, point_features: Tensor, boxes3d: Tensor
) -> tuple[Tensor, Tensor]:
    """As `roipoint_pool3d`."""
    return roipoint_pool3d(num_sampled_points, points, point_features, boxes3d)


@torch.no_grad()
def voxel_pooling_train(
    features: Tensor,
    geom: Tensor,
    output: Tensor,
    pos_memo: Tensor,
    batches: int,
    points: int,
    channels: int,
    width: int,
    height: int,
    depth: int,
    /,
) -> tuple[Tensor, Tensor]:
    """Adds the sums to `output`, and writes (b, y, x) in `pos_memo` for each point in the grid.

    `features` is (B, N, C), `geom` and `pos_memo` (B, N, 3), and `output` (B, Y, X, C).
    Returns `(pos_memo, output)`, with the second in the features' type.
    """
    check = Check("voxel_pooling_train")
    check.tensors(features=features, geom=geom, output=output, pos_memo=pos_memo)
    batches, points, channels = as_ints((batches, points, channels))
    width, height, depth = as_ints((width, height, depth))
    check.shape("features", features, (batches, points, channels))
    check.shape("geom", geom, (batches, points, 3))
    check.shape("output", output, (batches, height, width, channels))
    check.shape("pos_memo", pos_memo, (batches, points, 3))
    check.dtype("features", features, FLOAT_TYPES)
    check.dtype("output", output, FLOAT_TYPES)
    check.dtype("pos_memo", pos_memo, INDEX_TYPES)
    check.writable("output", output)
    check.writable("pos_memo", pos_memo)

    sums = voxel_pool(geom, widened(features), (width, height, depth))
    x, y, _ = geom.unbind(-1)
    batch = torch.arange(batches, dtype=geom.dtype, device=geom.device)[:, None].expand_as(x)
    kept = _in_grid(geom, (width, height, depth))[..., None]
    pos_memo.copy_(torch.where(kept, torch.stack([batch, y, x], -1), pos_memo))
    return pos_memo, output.add_(sums.movedim(1, -1)).to(features.dtype)


@torch.no_grad()
def voxel_pool_train_backward(
    grad_out: Tensor, pos_memo: Tensor, batches: int, points: int, channels: int, h: int, w: int, /
) -> Tensor:
    """Each point's row of `grad_out` (B, C, h, w), or zeros where its memo starts with -1."""
    check = Check("voxel_pool_train_backward")
    check.tensors(grad_out=grad_out, pos_memo=pos_memo)
    batches, points, channels, h, w = as_ints((batches, points, channels, h, w))
    check.shape("grad_out", grad_out, (batches, channels, h, w))
    check.shape("pos_memo", pos_memo, (batches, points, 3))
    check.dtype("grad_out", grad_out, FLOAT_TYPES)
    check.dtype("pos_memo", pos_memo, INDEX_TYPES)
    if not pos_memo.is_cuda:  # there it would mean waiting, so a stray row gives zeros
        stray = pos_memo[(pos_memo[..., 0] != -1) & ~_in_grid(pos_memo, (batches, h, w))]
        if len(stray) > 0:
            expected = f"hold -1 or a (b, y, x) below {(batches, h, w)}"
            check.fail(IndexError, "pos_memo", expected, tuple(stray[0].tolist()))

    # The memo names the batch element too, so the batch is the z axis of one volume.
    volume, cells = grad_out.transpose(0, 1)[None], pos_memo.flip(-1)[None]
    grad: Tensor = torch.ops.voxops.voxel_pool_backward(
        volume, cells, (w, h, batches), True, (batches, points)
    )
    return grad[0]


def sigmoid_focal_loss(
    input: Tensor, target: Tensor, weight: Tensor, output: Tensor, gamma: float, alpha: float
) -> None:
    """Writes each logit's loss to `output`. No `weight` is an empty tensor."""
    focal_loss.sigmoid_focal_loss_forward(input, target, weight, output, gamma, alpha)


def sigmoid_focal_loss_backward(
    input: Tensor, target: Tensor, weight: Tensor, grad_input: Tensor, gamma: float, alpha: float
) -> None:
    """Writes each loss's derivative to `grad_input`."""
    focal_loss.sigmoid_focal_loss_backward(input, target, weight, grad_input, gamma, alpha)


def _in_grid(triples: Tensor, sizes: tuple[int, int, int]) -> Tensor:
    below = torch.stack([triples[..., axis] < size for axis, size in enumerate(sizes)], -1)
    return (below & (triples >= 0)).all(-1)


_pickling.pickle_under(__name__)
