"""Registers operators as `torch.ops.voxops.*`."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._checks import HALF_TYPES, Check
from .._runtime import HAS_CUDA
from ._dispatch import Kernel, calls_only_cpu_kernel, exporting_to_onnx
from ._portable import with_cpu_fallback
from ._transforms import as_function, fold_into_batch, transforms_are_active

_library = torch.library.Library("voxops", "DEF")

_AUTOCAST_KEYS = (
    "AutocastCPU",
    "AutocastCUDA",
    "AutocastXPU",
    "AutocastMPS",
    "AutocastPrivateUse1",
)


def define(
    schema: str,
    *,
    allocate: Kernel,
    native: Kernel,
    portable: Kernel,
    onnx: Kernel | None = None,
    save: Callable[..., None] | None = None,
    backward: Kernel | None = None,
    autocast_to_float32: tuple[int, ...] = (),
    autocast_keys: tuple[str, ...] = _AUTOCAST_KEYS,
) -> Kernel:
    """Defines an operator and returns a function that calls it.

    Its tensors come first, and the first axis of each, and of each result, is the batch.

    Args:
        allocate: Checks the arguments and returns empty outputs. This is also the fake kernel.
        native: Calls `allocate`, then has the core fill the outputs, on the CPU or CUDA.
        portable: The results in stock PyTorch, for devices with no kernel.
        onnx: The same, in what has a standard ONNX form.
        save: What `backward` needs, as the `setup_context` of a `torch.autograd.Function`.
        autocast_to_float32: The places of the arguments that autocast widens.
    """
    name = _library.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
    op = getattr(torch.ops.voxops, name).default
    tensor_count = sum(str(argument.type) == "Tensor" for argument in op._schema.arguments)

    _library.impl(name, native, "CPU")
    if HAS_CUDA:
        _library.impl(name, _on_own_device(op, native, tensor_count), "CUDA")
    torch.library.register_fake(op, allocate, lib=_library)
    if autocast_to_float32:
        for key in autocast_keys:
            _library.impl(name, _widening(op, autocast_to_float32, key), key)
    if save is None or backward is None:  # it writes into one of its arguments
        _library.impl(name, portable, "CompositeExplicitAutograd")
        return op  # type: ignore[no-any-return]

    _library.impl(
        name, with_cpu_fallback(name, allocate, portable, native), "CompositeExplicitAutograd"
    )
    torch.library.register_autograd(op, backward, setup_context=save, lib=_library)
    torch.library.register_vmap(op, fold_into_batch(op, tensor_count), lib=_library)
    function = as_function(name, op, save, backward)

    def call(*args: Any) -> Any:
        if not torch.compiler.is_compiling():
            if transforms_are_active():
                return function.apply(*args)
            if calls_only_cpu_kernel(args[:tensor_count]):
                return native(*args)
        if onnx is not None and exporting_to_onnx():
            allocate(*args)
            return onnx(*args)
        return op(*args)

    return call


def _on_own_device(op: Any, native: Kernel, tensor_count: int) -> Kernel:
    check = Check(op._opname)
    names = [argument.name for argument in op._schema.arguments[:tensor_count]]

    def kernel(*args: Any) -> Any:
        check.tensors(**dict(zip(names, args, strict=False)))
        with torch.cuda.device(args[0].device):
            return native(*args)

    return kernel


def _widening(op: Kernel, places: tuple[int, ...], key: str) -> Kernel:
    keys = torch.DispatchKeySet(getattr(torch.DispatchKey, key))

    def widen(tensor: Tensor) -> Tensor:
        return tensor.float() if tensor.dtype in HALF_TYPES else tensor

    def kernel(*args: Any) -> Any:
        with torch._C._ExcludeDispatchKeyGuard(keys):
            return op(*(widen(arg) if place in places else arg for place, arg in enumerate(args)))

    return kernel
