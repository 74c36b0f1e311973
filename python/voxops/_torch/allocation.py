"""Knows torch's errors for sizes that cannot be allocated, and rewrites them to name the call."""

import re
from collections.abc import Sequence
from typing import Any

import torch

from .dispatch import Kernel
from .signature import holds_tensors, map_tensors

_OVERFLOW = re.compile(r"calculation overflowed|integer multiplication overflow")
_CPU_REFUSAL = re.compile(r"DefaultCPUAllocator: .*?(\d+) bytes")


class OutOfMemoryError(MemoryError, torch.OutOfMemoryError):
    """Caught both by Python's idiom, and by code that retries with a smaller batch."""


def explaining_sizes(op: Any, inner: Kernel) -> Kernel:
    def kernel(*args: Any) -> Any:
        try:
            return inner(*args)
        except RuntimeError as error:
            raise_if_too_large(error, op, args)
            raise

    return kernel


def raise_if_too_large(error: RuntimeError, op: Any, args: Sequence[Any]) -> None:
    """`error` came from the operator `op`, as it allocated its outputs or its scratch."""
    if _OVERFLOW.search(str(error)):
        message = f"{op._opname}: sizes must not overflow 64 bits, got {_describe(op, args)}"
        raise ValueError(message) from None
    # torch's own words stay, as libraries look for them.
    if refusal := _CPU_REFUSAL.search(str(error)):
        amount, cause = f"{int(refusal[1]):,} bytes", refusal[0]
    elif type(error) is torch.OutOfMemoryError:
        amount, cause = "memory", str(error)
    else:
        return
    message = f"{op._opname}: cannot allocate {amount} for {_describe(op, args)}. {cause}"
    raise OutOfMemoryError(message) from None


def is_out_of_memory(error: Exception) -> bool:
    """torch's CUDA allocator raises a type of its own, and its CPU one a plain RuntimeError."""
    if isinstance(error, MemoryError | torch.OutOfMemoryError):
        return True
    return _CPU_REFUSAL.search(str(error)) is not None


def _describe(op: Any, args: Sequence[Any]) -> str:
    return ", ".join(
        f"{argument.name} of shape {map_tensors(lambda tensor: tuple(tensor.shape), value)}"
        if holds_tensors(value)
        else f"{argument.name}={value}"
        for argument, value in zip(op._schema.arguments, args, strict=False)
    )
