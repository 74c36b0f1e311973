"""Registers operators as `torch.ops.voxops.*`."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._checks import HALF_TYPES

_library = torch.library.Library("voxops", "DEF")


def define(
    schema: str,
    *,
    allocate: Callable[..., Any],
    cpu: Callable[..., Any],
    save: Callable[..., None] | None = None,
    backward: Callable[..., Any] | None = None,
    autocast_to_float32: tuple[int, ...] = (),
) -> Callable[..., Any]:
    """Defines an operator and returns it.

    Args:
        allocate: Checks the arguments and returns empty outputs. This is also the fake kernel.
        cpu: Calls `allocate`, then has the core fill the outputs.
        save: What `backward` needs, as the `setup_context` of a `torch.autograd.Function`.
        autocast_to_float32: The places of the arguments that autocast widens.
    """
    name = schema.partition("(")[0]
    packet, _, overload = name.partition(".")
    _library.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
    op: Callable[..., Any] = getattr(getattr(torch.ops.voxops, packet), overload or "default")
    _library.impl(name, cpu, "CPU")
    torch.library.register_fake(f"voxops::{name}", allocate, lib=_library)
    if backward is not None:
        torch.library.register_autograd(
            f"voxops::{name}", backward, setup_context=save, lib=_library
        )
    if autocast_to_float32:
        _library.impl(name, _widening(op, autocast_to_float32), "AutocastCPU")
    return op


def _widening(op: Callable[..., Any], places: tuple[int, ...]) -> Callable[..., Any]:
    def widen(tensor: Tensor) -> Tensor:
        return tensor.float() if tensor.dtype in HALF_TYPES else tensor

    def kernel(*args: Any) -> Any:
        with torch.autocast("cpu", enabled=False):
            return op(*(widen(arg) if place in places else arg for place, arg in enumerate(args)))

    return kernel
