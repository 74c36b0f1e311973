"""`torch.npu`. What is not here is `torch.cuda`'s."""

from types import SimpleNamespace
from typing import Any

import torch

from .._common.missing import not_provided

# Settings that only an Ascend chip has. They take any value.
aclnn, conv = SimpleNamespace(allow_hf32=True), SimpleNamespace(allow_hf32=True)
matmul = SimpleNamespace(allow_hf32=False)
config = SimpleNamespace(allow_internal_format=False)

native_device = "npu"  # mmengine renames devices to this


def is_available() -> bool:
    """mmengine, mmcv and transformers ask, and must stay on their CPU or CUDA path."""
    return False


def device_count() -> int:
    """Scripts divide by it, so the CPU counts as one."""
    return max(torch.cuda.device_count(), 1)


def get_device_name(device: Any = None) -> str:
    return torch.cuda.get_device_name(_as_cuda(device)) if torch.cuda.is_available() else "cpu"


def set_device(device: Any) -> None:
    torch.cuda.set_device(_as_cuda(device))


def synchronize(device: Any = None) -> None:
    torch.cuda.synchronize(_as_cuda(device))


def set_compile_mode(jit_compile: bool = False) -> None:
    """Only an Ascend chip compiles its operators."""


def set_option(option: dict[str, Any]) -> None:
    """These are options of that compiler."""


def _as_cuda(device: Any) -> Any:
    return device.replace("npu", "cuda") if isinstance(device, str) else device


def __getattr__(name: str) -> Any:
    if name.startswith("_") or not hasattr(torch.cuda, name):
        raise AttributeError(not_provided(f"torch_npu.npu.{name}"))
    return getattr(torch.cuda, name)
