"""Multi-scale deformable attention. `im2col_step` only splits mmcv's batch, so it is ignored."""

from typing import Any

import torch
from torch import Tensor

from ..._checks import Check
from ..._inputs import Integers
from ...ops.sampling.deformable_attention import deformable_attention
from .._common.attention import attention_gradients, in_place_of_fallback


def multi_scale_deformable_attn_pytorch(
    value: Tensor,
    value_spatial_shapes: Integers,
    sampling_locations: Tensor,
    attention_weights: Tensor,
) -> Any:
    """(B, S, M, D), (L, 2), (B, Q, M, L, P, 2) and (B, Q, M, L, P) to (B, Q, M * D)."""
    return in_place_of_fallback(value, value_spatial_shapes, sampling_locations, attention_weights)


def apply(
    value: Tensor,
    value_spatial_shapes: Tensor,
    value_level_start_index: Tensor,
    sampling_locations: Tensor,
    attention_weights: Tensor,
    im2col_step: int,
) -> Tensor:
    """That of the Function. mmcv's rounds the locations to the type of `value`, but not ours."""
    samples = sampling_locations, attention_weights
    return deformable_attention(
        value, value_spatial_shapes, *samples, starts=value_level_start_index
    )


@torch.no_grad()
def ms_deform_attn_forward(
    value: Tensor,
    value_spatial_shapes: Tensor,
    value_level_start_index: Tensor,
    sampling_locations: Tensor,
    attention_weights: Tensor,
    im2col_step: int,
) -> Tensor:
    """The kernel of `mmcv._ext`."""
    tables = value_spatial_shapes, value_level_start_index
    samples = sampling_locations, attention_weights
    return apply(value, *tables, *samples, im2col_step)


@torch.no_grad()
def ms_deform_attn_backward(
    value: Tensor,
    value_spatial_shapes: Tensor,
    value_level_start_index: Tensor,
    sampling_locations: Tensor,
    attention_weights: Tensor,
    grad_output: Tensor,
    grad_value: Tensor,
    grad_sampling_loc: Tensor,
    grad_attn_weight: Tensor,
    im2col_step: int,
) -> None:
    """The kernel of `mmcv._ext`, which fills three buffers."""
    check = Check("ms_deform_attn_backward")
    buffers = {
        "grad_value": grad_value,
        "grad_sampling_loc": grad_sampling_loc,
        "grad_attn_weight": grad_attn_weight,
    }
    check.tensors(value=value, **buffers)
    tables = value_spatial_shapes, value_level_start_index
    samples = sampling_locations, attention_weights
    gradients = attention_gradients(check, grad_output, value, *tables, *samples)
    for (name, buffer), gradient in zip(buffers.items(), gradients, strict=True):
        check.shape(name, buffer, gradient.shape)
        check.writable(name, buffer)
    for buffer, gradient in zip(buffers.values(), gradients, strict=True):
        buffer.copy_(gradient)
