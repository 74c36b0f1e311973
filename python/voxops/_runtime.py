"""Connects the core to torch's thread pool, CUDA stream and allocator, and passes it tensors."""

import ctypes
import functools
import os
import warnings

import torch
from torch import Tensor

from . import _core

to_dlpack = torch._C._to_dlpack

_CUDA_SETTING = os.environ.get("VOXOPS_CUDA") or "1"
CUDA_TURNED_OFF = _CUDA_SETTING == "0"

# The kernels are built, and on. ROCm also calls its devices "cuda".
HAS_CUDA = _core.has_cuda and torch.version.hip is None and not CUDA_TURNED_OFF

_HUGE_PAGE = 2 << 20

# The core's live scratch buffers, by address.
_scratch: dict[int, torch.UntypedStorage] = {}


def _allocate_scratch(size: int, device: str) -> int:
    """A storage comes straight from the allocator. Deterministic mode would fill a tensor."""
    buffer = torch.UntypedStorage(size, device=device)
    _scratch[buffer.data_ptr()] = buffer
    return buffer.data_ptr()


def check_cuda_setting() -> None:
    """Not done on import, so that a value meant for CMake, such as ON, stops no work on the CPU."""
    if _CUDA_SETTING not in ("0", "1"):
        raise ValueError(f"VOXOPS_CUDA must be 0 (off) or 1 (on), got {_CUDA_SETTING!r}")


@functools.cache
def runs_on_gpu(index: int) -> bool:
    """The driver or the GPU may be too old for the kernels as they were built."""
    check_cuda_setting()
    with torch.cuda.device(index):
        obstacle = _core.find_cuda_obstacle(index)
    if obstacle is not None:
        message = f"voxops' kernels cannot run on cuda:{index}, and PyTorch's will: {obstacle}"
        warnings.warn(message, stacklevel=2)
    return obstacle is None


def _cuda_state() -> tuple[int, bool]:
    return torch.cuda.current_stream().cuda_stream, torch.are_deterministic_algorithms_enabled()


def _torch_symbol(name: str) -> int:
    """The address of a function of torch's stable C interface."""
    function = getattr(ctypes.CDLL(torch._C.__file__), name)
    return ctypes.c_size_t.from_buffer(function).value


def as_output(output: Tensor | None) -> object:
    """The DLPack capsule of a newly allocated output. A large one is advised to use huge pages."""
    if output is None:
        return None
    if output.nbytes >= _HUGE_PAGE and output.is_cpu:
        _core.advise_huge_pages(output.data_ptr(), output.nbytes)
    return to_dlpack(output)


_core.attach_torch(
    _torch_symbol("torch_parallel_for"),
    _torch_symbol("torch_get_num_threads"),
    _allocate_scratch,
    _scratch.pop,
    _cuda_state,
)
