"""Registers operators as `torch.ops.voxops.*`."""

from collections.abc import Callable
from typing import Any

import torch

from .._runtime import HAS_CUDA
from .allocation import explaining_sizes, raise_if_too_large
from .autocast import AUTOCAST_KEYS, widening
from .autograd import Derivatives, transforms_are_active
from .devices import into_outputs_of, on_own_gpu, with_cpu_fallback
from .dispatch import Kernel, is_plain_cpu_call, is_recorded, lasting_library
from .dynamo import never_compiled
from .onnx import exporting_to_onnx, in_standard_operators, refusing_onnx
from .signature import Signature
from .vmap import fold_into_batch, one_at_a_time, refuse_to_map

_VOXOPS = lasting_library("voxops", "DEF")


def define(
    schema: str,
    *,
    allocate: Kernel,
    native: Kernel,
    portable: Kernel,
    onnx: Kernel | None = None,
    save: Callable[..., None] | None = None,
    backward: Kernel | None = None,
    autocast_to_float32: tuple[str, ...] = (),
    autocast_keys: tuple[str, ...] = AUTOCAST_KEYS,
    batched: bool = True,
    shared: tuple[str, ...] = (),
    sums_over_batch: Callable[..., bool] | None = None,
    sized_by_data: bool = False,
    library: torch.library.Library = _VOXOPS,
) -> Kernel:
    """Defines an operator and returns a function that calls it.

    Arguments are positional and have no defaults. Tensors may be optional or in lists.

    Args:
        allocate: Checks the arguments and returns empty outputs. This is also the fake kernel.
        native: Calls `allocate`, then has the core fill the outputs, on the CPU or CUDA.
        portable: The results in stock PyTorch, for devices with no kernel.
        onnx: The same, in what has a standard ONNX form. Without it, export raises.
        save: What `backward` needs, as the `setup_context` of a `torch.autograd.Function`.
        backward: Returns a gradient, or None, for each argument. For a `Tensor[]` that is a list,
            as is its entry in `ctx.needs_input_grad`.
        autocast_to_float32: The arguments that autocast widens.
        batched: Whether the first axis of each tensor, and of each result, is a batch.
        shared: The exceptions to `batched`: arguments that serve the whole batch, such as a weight
            or a table. If vmap maps one of them, it calls the operator in a loop.
        sums_over_batch: Takes the arguments, and says whether a result is summed over the batch,
            as a weight's gradient is. vmap then loops too.
        sized_by_data: Whether `allocate` can serve only as the fake kernel. `portable` then checks
            the arguments itself.
        library: Another namespace, for tests.
    """
    signature = Signature(torch._C.parse_schema(schema))
    name = library.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
    op = getattr(getattr(torch.ops, library.ns), name).default

    def register(key: str, kernel: Kernel) -> None:
        library.impl(name, never_compiled(kernel), key)

    writes = op._schema.is_mutable  # into an argument, which a copy on the CPU would lose
    elsewhere = portable if writes else with_cpu_fallback(name, signature, portable, native)
    if not writes and not sized_by_data:
        elsewhere = into_outputs_of(allocate, elsewhere)
    kernels = {"CompositeExplicitAutograd": elsewhere, "CPU": native}
    if HAS_CUDA:
        kernels["CUDA"] = on_own_gpu(name, signature, native, elsewhere)
    for key, kernel in kernels.items():
        register(key, explaining_sizes(op, kernel))
    fake = refusing_onnx(name, explaining_sizes(op, allocate), has_form=onnx is not None)
    torch.library.register_fake(op, never_compiled(fake), lib=library)
    if autocast_to_float32:
        for key in autocast_keys:
            register(key, widening(op, signature.positions_of(autocast_to_float32), key))
    for_onnx = in_standard_operators(name, allocate, onnx)
    if writes:
        return never_compiled(lambda *args: (for_onnx if exporting_to_onnx() else op)(*args))

    if sized_by_data:
        mapped = refuse_to_map(name)
    elif batched:
        mapped = fold_into_batch(op, signature.positions_of(shared), sums_over_batch)
    else:
        mapped = one_at_a_time(op)
    torch.library.register_vmap(op, never_compiled(mapped), lib=library)
    for_transforms = recorded_on_cpu = op
    if save is not None and backward is not None:
        derivatives = Derivatives(name, op, explaining_sizes(op, native), signature, save, backward)
        register("Autograd", derivatives.kernel)
        for_transforms, recorded_on_cpu = derivatives.for_transforms, derivatives.on_cpu

    tensors_of = signature.tensors

    @never_compiled
    def call(*args: Any) -> Any:
        if not torch.compiler.is_compiling():
            if transforms_are_active():
                return for_transforms(*args)
            # The dispatcher's trips in and out of Python are half of a tiny call's time.
            if is_plain_cpu_call(tensors := tensors_of(args)):
                if is_recorded(tensors):
                    return recorded_on_cpu(*args)
                try:  # as `explaining_sizes`, inlined to save a frame
                    return native(*args)
                except RuntimeError as error:
                    raise_if_too_large(error, op, args)
                    raise
        if exporting_to_onnx():
            return for_onnx(*args)
        return op(*args)

    return call
