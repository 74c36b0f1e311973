"""OpenPCDet allocates each result itself, and passes it in."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..._checks import FLOAT_TYPES, INDEX_TYPES, Check


def check_buffer(
    check: Check, name: str, buffer: Tensor, shape: Sequence[int], *, floats: bool
) -> None:
    check.tensors(**{name: buffer})
    check.dtype(name, buffer, FLOAT_TYPES if floats else INDEX_TYPES)
    check.shape(name, buffer, tuple(shape))
    if not buffer.is_contiguous():
        check.fail(ValueError, name, "be contiguous", f"strides {buffer.stride()}")


@torch.no_grad()
def write(check: Check, **results: tuple[Tensor, Tensor] | tuple[Tensor, Tensor, Tensor]) -> None:
    """Each is a buffer, its values, and a mask if the original writes only some of them.

    None is written unless all fit.
    """
    for name, (buffer, values, *_) in results.items():
        check_buffer(check, name, buffer, values.shape, floats=values.is_floating_point())
        check.tensors(result=values, **{name: buffer})
    for buffer, values, *mask in results.values():
        if mask:
            torch.where(mask[0], values.to(buffer.dtype), buffer, out=buffer)
        else:
            buffer.copy_(values)


@torch.no_grad()
def add(check: Check, grad_features: Tensor, values: Tensor) -> None:
    """The backward entries add to what their buffer holds."""
    check_buffer(check, "grad_features", grad_features, values.shape, floats=True)
    grad_features.add_(values)
