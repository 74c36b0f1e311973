"""Devices other than the CPU: ours on CUDA, else stock PyTorch, else ours on the CPU."""

import re
import warnings
from typing import Any

import torch

from .._checks import Check
from .._runtime import runs_on_gpu
from .dispatch import Kernel
from .signature import Signature, map_tensors

# Back ends raise no single type for a missing operator, and out-of-memory must not count as one.
_LACKING = re.compile(r"not (currently )?(implemented|support)|n't support|unsupported", re.I)


def on_own_gpu(name: str, signature: Signature, native: Kernel, elsewhere: Kernel) -> Kernel:
    """Runs `native` with the tensors' GPU as the current one."""
    check = Check(name)

    def kernel(*args: Any) -> Any:
        tensors = signature.named_tensors(args)
        check.tensors(**tensors)
        device = next(iter(tensors.values())).device
        if not runs_on_gpu(device.index):
            return elsewhere(*args)
        with torch.cuda.device(device):
            return native(*args)

    return kernel


def with_cpu_fallback(name: str, signature: Signature, portable: Kernel, cpu: Kernel) -> Kernel:
    lacking: set[tuple[object, ...]] = set()

    def kernel(*args: Any) -> Any:
        tensors = signature.tensors(args)
        device = tensors[0].device
        kind = (device.type, *(tensor.dtype for tensor in tensors))
        if kind not in lacking:
            try:
                return portable(*args)
            except (RuntimeError, TypeError) as error:
                if not isinstance(error, NotImplementedError) and not _LACKING.search(str(error)):
                    raise
                cause = str(error).partition("\n")[0][:200]
                message = (
                    f"voxops.{name} cannot run on {device.type}, and will use the CPU: {cause}"
                )
                warnings.warn(message, stacklevel=2)
                lacking.add(kind)
        results = cpu(*map_tensors(lambda tensor: tensor.cpu(), args))
        return map_tensors(lambda result: result.to(device), results)

    return kernel


def into_outputs_of(allocate: Kernel, compute: Kernel) -> Kernel:
    """Copies into `allocate`'s outputs, so that checks, types and strides match the CPU's."""

    def kernel(*args: Any) -> Any:
        return map_tensors(lambda out, result: out.copy_(result), allocate(*args), compute(*args))

    return kernel
