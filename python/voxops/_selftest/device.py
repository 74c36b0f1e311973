"""Finds a device, and what runs on it."""

import platform
import warnings
from dataclasses import dataclass

import torch

from .. import _core, _runtime
from .comparison import FLOATS


@dataclass(frozen=True)
class Device:
    """`obstacle` is why an NVIDIA GPU has no kernels. Any other device is meant to have none."""

    device: torch.device
    name: str
    dtypes: tuple[torch.dtype, ...]
    has_kernels: bool
    obstacle: str | None = None


def find_device(text: str) -> Device | str:
    """Or else why there is none. This initialises the device, so only a child process calls it."""
    try:
        device = torch.device(text)
    except RuntimeError:
        return "torch knows no such name; try cpu, cuda or cuda:1"
    if device.type == "cpu":
        name = f"{platform.machine()}, {_core.active_isa()}, {torch.get_num_threads()} threads"
        return Device(torch.device("cpu"), name, FLOATS, has_kernels=True)
    if (absence := _absence(device)) is not None:
        return absence
    device = torch.ones(1, device=device).device  # with its index
    dtypes = tuple(dtype for dtype in FLOATS if _holds(device, dtype))
    if device.type != "cuda" or torch.version.hip is not None:
        name_of = getattr(torch.get_device_module(device), "get_device_name", str)
        return Device(device, name_of(device), dtypes, has_kernels=False)
    gpu = torch.cuda.get_device_properties(device)
    name = f"{gpu.name}, sm_{gpu.major}{gpu.minor}, {gpu.total_memory / 2**30:.0f} GiB"
    obstacle = _find_obstacle(device.index)
    return Device(device, name, dtypes, obstacle is None, obstacle)


def _find_obstacle(index: int) -> str | None:
    """What keeps the kernels from running on that NVIDIA GPU."""
    if not _core.has_cuda:
        return "voxops was built without them"
    if _runtime.CUDA_TURNED_OFF:
        return "VOXOPS_CUDA=0 turns them off"
    _runtime.check_cuda_setting()
    with torch.cuda.device(index):
        return _core.find_cuda_obstacle(index)


def _absence(device: torch.device) -> str | None:
    built_for = torch.accelerator.current_accelerator()
    if built_for is None or built_for.type != device.type:
        return f"torch {torch.__version__} has no {device.type} support"
    with warnings.catch_warnings(record=True) as caught:  # such as of a driver that is too old
        count = torch.accelerator.device_count() if torch.accelerator.is_available() else 0
    if (device.index or 0) < count:
        return None
    found = f"torch finds {count or 'no'} {device.type} device{'s' * (count > 1)}"
    return ". ".join([found, *(" ".join(str(warning.message).split()) for warning in caught)])


def _holds(device: torch.device, dtype: torch.dtype) -> bool:
    try:
        return torch.ones(1, dtype=dtype).to(device).dtype == dtype
    except (RuntimeError, TypeError):
        return False
