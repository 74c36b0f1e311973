"""Devices with no kernel: stock PyTorch on the device, or failing that our kernel on the CPU."""

import re
import warnings
from typing import Any

from torch import Tensor

from .dispatch import Kernel

# Back ends have no one exception for this, and running out of memory must not be mistaken for it.
_LACKING = re.compile(r"not (currently )?(implemented|support)|n't support|unsupported", re.I)


def with_cpu_fallback(name: str, portable: Kernel, cpu: Kernel) -> Kernel:
    lacking: set[tuple[object, ...]] = set()

    def kernel(*args: Any) -> Any:
        device = args[0].device
        kind = (device.type, *(arg.dtype if isinstance(arg, Tensor) else None for arg in args))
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
        results = cpu(*(arg.cpu() if isinstance(arg, Tensor) else arg for arg in args))
        if isinstance(results, Tensor):
            return results.to(device)
        return tuple(None if result is None else result.to(device) for result in results)

    return kernel


def into_outputs_of(allocate: Kernel, compute: Kernel) -> Kernel:
    """So that the checks, types and strides are those of any other device."""

    def kernel(*args: Any) -> Any:
        outputs, results = allocate(*args), compute(*args)
        if isinstance(outputs, Tensor):
            return outputs.copy_(results)
        pairs = zip(outputs, results, strict=True)
        return tuple(None if output is None else output.copy_(result) for output, result in pairs)

    return kernel
