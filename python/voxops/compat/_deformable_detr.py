"""Deformable DETR's compiled extension. As there, neither call records a gradient."""

import torch
from torch import Tensor

from .._checks import Check
from ..ops.sampling.deformable_attention import deformable_attention
from ._common.attention import attention_gradients

NAME = "MultiScaleDeformableAttention"


@torch.no_grad()
def ms_deform_attn_forward(
    value: Tensor,
    shapes: Tensor,
    starts: Tensor,
    locations: Tensor,
    weights: Tensor,
    im2col_step: int,
    /,
) -> Tensor:
    return deformable_attention(value, shapes, locations, weights, starts=starts)


def ms_deform_attn_backward(
    value: Tensor,
    shapes: Tensor,
    starts: Tensor,
    locations: Tensor,
    weights: Tensor,
    grad_output: Tensor,
    im2col_step: int,
    /,
) -> list[Tensor]:
    """The gradients of `value`, `locations` and `weights`."""
    check = Check("ms_deform_attn_backward")
    return attention_gradients(check, grad_output, value, shapes, starts, locations, weights)


FUNCTIONS = ms_deform_attn_forward, ms_deform_attn_backward
