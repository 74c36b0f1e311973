"""Rounds values to those that a scaled integer can hold. None of it has a gradient."""

import torch
from torch import Tensor

from ..._checks import Check
from ..._widening import widened


def npu_fake_tensor_quant(
    inputs: Tensor,
    amax: Tensor,
    num_bits: int = 8,
    is_unsigned: bool = False,
    narrow_range: bool = True,
) -> Tensor:
    """`amax` is the value of the largest integer. Negatives are kept even if `is_unsigned`."""
    check = Check("npu_fake_tensor_quant")
    _check_tensors(check, inputs, amax)
    if amax.numel() != 1:
        check.fail(ValueError, "amax", "have one element", tuple(amax.shape))
    return _quantize(check, inputs, amax.reshape(()), num_bits, is_unsigned, narrow_range)


@torch.no_grad()
def npu_fake_tensor_quant_inplace(
    inputs: Tensor,
    amax: Tensor,
    num_bits: int = 8,
    is_unsigned: bool = False,
    narrow_range: bool = True,
) -> Tensor:
    return inputs.copy_(npu_fake_tensor_quant(inputs, amax, num_bits, is_unsigned, narrow_range))


def npu_fake_tensor_quant_with_axis(
    inputs: Tensor,
    amax: Tensor,
    axis: int,
    num_bits: int = 8,
    is_unsigned: bool = False,
    narrow_range: bool = True,
) -> Tensor:
    """With an `amax` for each index of `axis`."""
    check = Check("npu_fake_tensor_quant_with_axis")
    _check_tensors(check, inputs, amax)
    if not -inputs.ndim <= axis < inputs.ndim:
        check.fail(IndexError, "axis", f"be one of {inputs.ndim} axes", axis)
    if amax.numel() != inputs.shape[axis]:
        check.fail(ValueError, "amax", f"have {inputs.shape[axis]} elements", tuple(amax.shape))
    amax = amax.reshape(amax.numel(), *[1] * (inputs.ndim - 1 - axis % inputs.ndim))
    return _quantize(check, inputs, amax, num_bits, is_unsigned, narrow_range)


def _check_tensors(check: Check, inputs: Tensor, amax: Tensor) -> None:
    check.tensors(inputs=inputs)
    check.tensors(amax=amax)
    check.floats(inputs=inputs)


@torch.no_grad()
def _quantize(
    check: Check, inputs: Tensor, amax: Tensor, bits: int, unsigned: bool, narrow: bool
) -> Tensor:
    if not 1 <= (magnitude_bits := check.size("num_bits", bits) - (not unsigned)) <= 32:
        check.fail(ValueError, "num_bits", "leave from 1 to 32 bits beside the sign", bits)
    bound, values = 2.0**magnitude_bits - 1, widened(inputs)
    amax = amax.to(values)
    scale = torch.full_like(amax, bound) / amax  # `bound / amax` would round a reciprocal too
    steps = (values * scale).round_().clamp_(-bound - (not narrow), bound)
    return steps.div_(scale).masked_fill_(amax == 0, 0).to(inputs.dtype)
