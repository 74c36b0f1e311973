"""The compiled halves of `bev_pool` and `bev_pool_v2`, which FlashOCC calls for itself.

Volumes are (B, D, H, W, C), and the intervals' lengths come before their starts.
"""

import torch
from torch import Tensor

from ..._checks import Check
from .._common.bev_pool_ext import bev_pool_backward, bev_pool_forward
from .._common.casts import as_ints
from ._bev_pool import bev_pool_v2, bev_pool_v3


def npu_bev_pool(feat: Tensor, geom: Tensor, lengths: Tensor, starts: Tensor, *grid: int) -> Tensor:
    """Sums the rows of `feat` in the cells that `geom` names, as (h, w, d, b)."""
    return bev_pool_forward(feat, geom, lengths, starts, *grid)


def npu_bev_pool_backward(
    grad: Tensor, geom: Tensor, lengths: Tensor, starts: Tensor, *grid: int
) -> Tensor:
    return bev_pool_backward(grad, geom, lengths, starts, *grid)


@torch.no_grad()
def npu_bev_pool_v2(
    depth: Tensor,
    feat: Tensor,
    ranks_depth: Tensor,
    ranks_feat: Tensor,
    ranks_bev: Tensor,
    lengths: Tensor,
    starts: Tensor,
    *grid: int,
) -> Tensor:
    check = Check("npu_bev_pool_v2")
    check.tensors(feat=feat)
    shape = *_sizes(check, grid), *feat.shape[-1:]
    sums = bev_pool_v2(depth, feat, ranks_depth, ranks_feat, ranks_bev, shape, starts, lengths)
    return sums.movedim(1, -1).contiguous()


def npu_bev_pool_v2_backward(
    grad: Tensor,
    depth: Tensor,
    feat: Tensor,
    ranks_depth: Tensor,
    ranks_feat: Tensor,
    ranks_bev: Tensor,
    lengths: Tensor,
    starts: Tensor,
    *grid: int,
) -> tuple[Tensor, Tensor]:
    """The gradients of `depth` and `feat`. The intervals only group the ranks, so go unread."""
    check = Check("npu_bev_pool_v2_backward")
    check.tensors(grad=grad, depth=depth, feat=feat)
    check.shape("grad", grad, shape := (*_sizes(check, grid), *feat.shape[-1:]))
    depth, feat = depth.detach().requires_grad_(), feat.detach().requires_grad_()
    with torch.enable_grad():
        sums = bev_pool_v3(depth, feat, ranks_depth, ranks_feat, ranks_bev, shape)
    grad_depth, grad_feat = torch.autograd.grad(sums, (depth, feat), grad.movedim(-1, 1))
    return grad_depth.contiguous(), grad_feat.contiguous()


def _sizes(check: Check, grid: tuple[int, ...]) -> list[int]:
    return check.sizes("B, D, H and W", as_ints(grid), 4)
