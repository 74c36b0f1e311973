"""`roipoint_pool3d_cuda`, which collects each proposal's points for PointRCNN."""

import torch
from torch import Tensor

from ..._checks import Check
from ...ops.pooling.roipoint_pool3d import roipoint_pool3d
from .buffers import write
from .margins import GPU_MARGIN, with_margin


@torch.no_grad()
def forward(points: Tensor, boxes: Tensor, features: Tensor, out: Tensor, empty: Tensor, /) -> None:
    """(B, N, 3), (B, M, 7) and (B, N, C) to (B, M, S, 3 + C), or to a 1 for an empty box."""
    check = Check("roipoint_pool3d_cuda.forward")
    check.tensors(points=points, out=out, empty=empty)
    if out.ndim != 4:
        check.bad_shape("out", out, "(B, M, S, 3 + C)")
    larger = with_margin(check, boxes, GPU_MARGIN)
    pooled, counts = roipoint_pool3d(points, features, larger, out.shape[2], origin="center")
    is_empty = counts == 0
    write(check, out=(out, pooled, ~is_empty[..., None, None]), empty=(empty, is_empty, is_empty))


FUNCTIONS = (forward,)
