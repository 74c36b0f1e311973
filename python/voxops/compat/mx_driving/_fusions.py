"""Stock operators, which DrivingSDK fuses or reroutes for its chips."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..._checks import Check

_Pair = int | tuple[int, int] | list[int]


def npu_add_relu(x: Tensor, y: Tensor) -> Tensor:
    return torch.add(x, y).relu_()


def npu_fused_bias_leaky_relu(
    x: Tensor, bias: Tensor, negative_slope: float = 0.2, scale: float = 2**0.5
) -> Tensor:
    """`scale * leaky_relu(x + bias)`, with the bias along axis 1."""
    check = Check("npu_fused_bias_leaky_relu")
    check.tensors(x=x, bias=bias)
    if x.ndim < 2 or bias.numel() not in (1, x.shape[1]):
        check.bad_shape("x", x, "(N, C, ...)", C=bias.numel())
    bias = bias.to(x.dtype).reshape(bias.numel(), *[1] * (x.ndim - 2))
    return F.leaky_relu(x + bias, negative_slope) * scale


def npu_max_pool2d(x: Tensor, kernel_size: _Pair, stride: _Pair, padding: _Pair) -> Tensor:
    return torch.max_pool2d(x, kernel_size, stride, padding)


def npu_batch_matmul(projection_mat: Tensor, pts_extend: Tensor) -> Tensor:
    return projection_mat @ pts_extend


def npu_index_select(feature: Tensor, dim: int, index: Tensor) -> Tensor:
    return torch.index_select(feature, dim, index)


def npu_unique(input_tensor: Tensor) -> Tensor:
    """The distinct values, ascending."""
    values: Tensor = torch.unique(input_tensor.detach())
    return values


def hypot(x: Tensor, y: Tensor) -> Tensor:
    return torch.hypot(x, y)
