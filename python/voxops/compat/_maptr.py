"""MapTR's compiled extension, whose samples are whole pixels. Neither call records a gradient."""

import torch
from torch import Tensor

from .._checks import Check
from ..ops.sampling.deformable_attention import deformable_attention
from ._common.attention import attention_gradients, locations_of_pixels

NAME = "GeometricKernelAttention"


@torch.no_grad()
def geometric_kernel_attn_cuda_forward(
    value: Tensor,
    shapes: Tensor,
    starts: Tensor,
    pixels: Tensor,
    weights: Tensor,
    im2col_step: int,
    /,
) -> Tensor:
    locations = locations_of_pixels(Check("geometric_kernel_attn_cuda_forward"), pixels, shapes)
    return deformable_attention(value, shapes, locations, weights, starts=starts, mode="discrete")


def geometric_kernel_attn_cuda_backward(
    value: Tensor,
    shapes: Tensor,
    starts: Tensor,
    pixels: Tensor,
    weights: Tensor,
    grad_output: Tensor,
    im2col_step: int,
    /,
) -> list[Tensor]:
    """The gradients of `value` and `weights`."""
    check = Check("geometric_kernel_attn_cuda_backward")
    samples = locations_of_pixels(check, pixels, shapes), weights
    return attention_gradients(check, grad_output, value, shapes, starts, *samples, "discrete")


FUNCTIONS = geometric_kernel_attn_cuda_forward, geometric_kernel_attn_cuda_backward
