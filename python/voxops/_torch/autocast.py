"""Kernels for autocast."""

from collections.abc import Collection
from typing import Any

import torch
from torch import Tensor

from .._checks import HALF_TYPES
from .dispatch import Kernel
from .signature import map_tensors

AUTOCAST_KEYS = (
    "AutocastCPU",
    "AutocastCUDA",
    "AutocastXPU",
    "AutocastMPS",
    "AutocastPrivateUse1",
)


def type_under_autocast(tensor: Tensor) -> torch.dtype:
    """The type in which an argument that autocast widens would reach the kernel."""
    # torch 2.10 cannot compile `is_autocast_available`.
    enabled = not tensor.is_meta and torch.is_autocast_enabled(tensor.device.type)
    return torch.float32 if enabled and tensor.dtype in HALF_TYPES else tensor.dtype


def widening(op: Kernel, positions: Collection[int], key: str) -> Kernel:
    """Casts the half tensors among the arguments at `positions` to float32."""
    keys = torch.DispatchKeySet(getattr(torch.DispatchKey, key))

    def widen(tensor: Tensor) -> Tensor:
        return tensor.float() if tensor.dtype in HALF_TYPES else tensor

    def kernel(*args: Any) -> Any:
        with torch._C._ExcludeDispatchKeyGuard(keys):
            cast = (map_tensors(widen, a) if i in positions else a for i, a in enumerate(args))
            return op(*cast)

    return kernel
