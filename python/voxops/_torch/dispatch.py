"""PyTorch's dispatcher: registering with it for good, and when a call can skip it."""

import weakref
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

Kernel = Callable[..., Any]


def lasting_library(namespace: str, kind: str) -> torch.library.Library:
    """One that torch does not unregister at exit, when a daemon thread may still be using it."""
    library = torch.library.Library(namespace, kind)
    for reference in weakref.getweakrefs(library):
        if isinstance(reference.__callback__, weakref.finalize):
            reference.__callback__.atexit = False
    return library


def _other_than(*names: str) -> int:
    """The bits of every other dispatch key."""
    keys = torch.DispatchKeySet(torch.DispatchKey.CPU)
    for name in names:
        keys = keys.add(getattr(torch.DispatchKey, name))
    return ~keys.raw_repr()


_UNUSUAL_TENSOR = _other_than("ADInplaceOrView", "AutogradCPU", "AutocastCPU")
_UNUSUAL_THREAD = _other_than("ADInplaceOrView", "BackendSelect")


def is_plain_cpu_call(tensors: Sequence[Tensor]) -> bool:
    """Whether the dispatcher would reach only autograd and the CPU kernel."""
    for tensor in tensors:
        if torch._C._dispatch_keys(tensor).raw_repr() & _UNUSUAL_TENSOR:
            return False
    return not (
        torch._C._dispatch_tls_local_include_set().raw_repr() & _UNUSUAL_THREAD
        or torch.overrides.has_torch_function(tensors)
        or torch.is_autocast_enabled("cpu")
        or forward_ad._current_level >= 0
        or torch._C._autograd._profiler_enabled()
    )


def is_recorded(tensors: Sequence[Tensor]) -> bool:
    """Whether autograd would record a call."""
    return torch.is_grad_enabled() and torch._C._any_requires_grad(*tensors)
