"""Registers operators as `torch.ops.voxops.*`."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._checks import HALF_TYPES, Check
from .._runtime import HAS_CUDA, runs_on_gpu
from .allocation import raise_if_too_large
from .autograd import Derivatives, transforms_are_active
from .devices import into_outputs_of, with_cpu_fallback
from .dispatch import Kernel, calls_only_cpu_kernel, exporting_to_onnx
from .vmap import fold_into_batch, one_at_a_time, refuse_to_map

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
    batched: bool = True,
    sized_by_data: bool = False,
) -> Kernel:
    """Defines an operator and returns a function that calls it.

    Its tensors come first.

    Args:
        allocate: Checks the arguments and returns empty outputs. This is also the fake kernel.
        native: Calls `allocate`, then has the core fill the outputs, on the CPU or CUDA.
        portable: The results in stock PyTorch, for devices with no kernel.
        onnx: The same, in what has a standard ONNX form.
        save: What `backward` needs, as the `setup_context` of a `torch.autograd.Function`.
        autocast_to_float32: The places of the arguments that autocast widens.
        batched: Whether the first axis of each tensor, and of each result, is a batch.
        sized_by_data: Whether `allocate` can serve only as the fake kernel. `portable` then checks
            the arguments itself.
    """
    name = _library.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
    op = getattr(torch.ops.voxops, name).default
    tensor_count = sum(str(argument.type) == "Tensor" for argument in op._schema.arguments)

    writes = op._schema.is_mutable  # into an argument, which a copy on the CPU would lose
    elsewhere = portable if writes else with_cpu_fallback(name, portable, native)
    if not writes and not sized_by_data:
        elsewhere = into_outputs_of(allocate, elsewhere)
    kernels = {"CompositeExplicitAutograd": elsewhere, "CPU": native}
    if HAS_CUDA:
        kernels["CUDA"] = _on_own_gpu(op, native, elsewhere, tensor_count)
    for key, kernel in kernels.items():
        _library.impl(name, _explaining_sizes(op, kernel), key)
    torch.library.register_fake(op, _explaining_sizes(op, allocate), lib=_library)
    if autocast_to_float32:
        for key in autocast_keys:
            _library.impl(name, _widening(op, autocast_to_float32, key), key)
    if writes:
        return op  # type: ignore[no-any-return]

    mapped = fold_into_batch(op, tensor_count) if batched else one_at_a_time(op)
    torch.library.register_vmap(op, refuse_to_map(name) if sized_by_data else mapped, lib=_library)
    for_transforms = op
    if save is not None and backward is not None:
        derivatives = Derivatives(name, op, save, backward)
        _library.impl(name, derivatives.kernel, "Autograd")
        for_transforms = derivatives.for_transforms

    def call(*args: Any) -> Any:
        if not torch.compiler.is_compiling():
            if transforms_are_active():
                return for_transforms(*args)
            if calls_only_cpu_kernel(args[:tensor_count]):
                try:  # as `_explaining_sizes`, without the time of another frame
                    return native(*args)
                except RuntimeError as error:
                    raise_if_too_large(error, op, args)
                    raise
        if onnx is not None and exporting_to_onnx():
            allocate(*args)
            return onnx(*args)
        return op(*args)

    return call


def _explaining_sizes(op: Any, inner: Kernel) -> Kernel:
    def kernel(*args: Any) -> Any:
        try:
            return inner(*args)
        except RuntimeError as error:
            raise_if_too_large(error, op, args)
            raise

    return kernel


def _on_own_gpu(op: Any, native: Kernel, elsewhere: Kernel, tensor_count: int) -> Kernel:
    check = Check(op._opname)
    names = [argument.name for argument in op._schema.arguments[:tensor_count]]

    def kernel(*args: Any) -> Any:
        check.tensors(**dict(zip(names, args, strict=False)))
        if not runs_on_gpu(args[0].device.index):
            return elsewhere(*args)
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
