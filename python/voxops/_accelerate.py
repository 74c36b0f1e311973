"""Our kernels behind ATen's operators."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ._checks import FLOAT_TYPES, Check
from ._runtime import HAS_CUDA, check_cuda_setting, runs_on_gpu
from ._switch import Handle, Switch, hold_all
from ._torch.overrides import Overrides
from .ops.sampling.grid_sample3d import MODE_NAMES, PADDING_NAMES

_ours = torch.ops.voxops

_STOCK_MODES = 3 if torch.__version__ >= "2.15" else 2  # tricubic came with that release

# Beyond these, ATen's arithmetic on a coordinate overflows, or loses it to rounding.
_LARGEST_COORDINATE = {"zeros": 2.0**64, "border": 2.0**64, "reflection": 2.0**16}


def accelerate(*, cuda: bool = False) -> Handle:
    """Makes 5D `F.grid_sample` and `F.adaptive_max_pool3d` use voxops' kernels on the CPU.

    This holds for every thread, and covers their backwards and `out` variants. Shapes, strides,
    types, errors and the results of non-finite coordinates stay PyTorch's. A call for which
    our kernel cannot get memory goes to PyTorch's.

    Args:
        cuda: Whether to do so on CUDA too, and to let `compat.install()` replace other libraries'
            stock-PyTorch code there. It has no effect if voxops or PyTorch was built without CUDA,
            or if `VOXOPS_CUDA=0` is set.

    Returns:
        A handle whose `remove()` goes back to PyTorch's kernels. It is also a context manager.
    """
    if Check("accelerate").flag("cuda", cuda):
        check_cuda_setting()
        if HAS_CUDA and torch.backends.cuda.is_built():
            return hold_all(_on_cpu, _on_cuda)
    return _on_cpu.hold()


class _Declined(ValueError):
    """The call is left to PyTorch's kernel, which decides whether it is an error."""


def _require(condition: bool) -> None:
    if not condition:
        raise _Declined


def _require_work(*tensors: Tensor) -> None:
    """They are not empty, and are on one device that our kernels run on."""
    device = tensors[0].device
    _require(all(tensor.numel() > 0 and tensor.device == device for tensor in tensors))
    _require(device.type != "cuda" or runs_on_gpu(device.index))


def _sampling(input: Tensor, grid: Tensor, mode: int, padding: int) -> tuple[str, str]:
    _require_work(input, grid)
    _require(input.dtype == grid.dtype and grid.dtype in FLOAT_TYPES)
    _require(0 <= mode < _STOCK_MODES and 0 <= padding < len(PADDING_NAMES))
    names = MODE_NAMES[mode], PADDING_NAMES[padding]
    # Otherwise both drop a wild coordinate's taps. ATen's answers here vary by mode and device.
    if names[0] == "bicubic" or names[1] != "zeros":
        _require(_lies_within(grid, _LARGEST_COORDINATE[names[1]]))
    return names


def _lies_within(grid: Tensor, limit: float) -> bool:
    """Finding out would stall a GPU. That pays only where ATen's own backward pass would raise."""
    if grid.is_cuda and (
        not torch.are_deterministic_algorithms_enabled() or torch.cuda.is_current_stream_capturing()
    ):
        return False
    return -limit <= grid.amin().item() and grid.amax().item() <= limit


def _sample(input: Tensor, grid: Tensor, mode: int, padding: int, aligned: bool) -> Any:
    return _ours.grid_sample3d.default(input, grid, *_sampling(input, grid, mode, padding), aligned)


def _sample_backward(
    grad: Tensor,
    input: Tensor,
    grid: Tensor,
    mode: int,
    padding: int,
    aligned: bool,
    wanted: Sequence[bool],
) -> tuple[Tensor | None, Tensor | None]:
    _require_work(grad, input)
    for_grid = wanted[1] or not _called_by_atens_node()  # ATen returns it whatever the mask
    grad_input, grad_grid = _ours.grid_sample3d_backward.default(
        grad, input, grid, *_sampling(input, grid, mode, padding), aligned, wanted[0], for_grid
    )
    if grad_input is not None:  # the view sets the strides of axes of size 1 too
        grad_input = grad_input.contiguous().view(-1).view(input.shape).detach()
    return grad_input, grad_grid if for_grid else grid.new_empty(grid.shape)  # vmap reshapes it


def _called_by_atens_node() -> bool:
    """Whether the caller is ATen's own autograd node, which discards what it did not ask for.

    A hook, a mode or a subclass also runs within that node, but has a Python frame of its own.
    """
    node_type = torch._C._functions.GridSampler3DBackward0  # type: ignore[attr-defined]
    if type(torch._C._current_autograd_node()) is not node_type:
        return False
    caller = sys._getframe(2).f_back  # of the registered kernel; None on one of autograd's threads
    return caller is None or caller.f_code.co_name == "_engine_run_backward"


def _pool(input: Tensor, size: Sequence[int]) -> Any:
    _require_work(input)
    _require(input.ndim in (4, 5) and len(size) == 3 and min(size) > 0)
    return _ours.adaptive_max_pool3d.default(input, size)


def _pool_out(
    input: Tensor, size: Sequence[int], *, out: Tensor, indices: Tensor
) -> tuple[Tensor, Tensor]:
    shape = (*input.shape[:-3], *size)
    _require(out.device == indices.device == input.device)
    _require(_can_hold(out, shape, input.dtype) and _can_hold(indices, shape, torch.int64))
    values, argmax = _pool(input, size)
    return out.resize_(shape).copy_(values), indices.resize_(shape).copy_(argmax)


def _pool_backward(grad: Tensor, input: Tensor, indices: Tensor) -> Any:
    _require_work(grad, input, indices)
    _require(indices.dtype == torch.int64)
    return _ours.adaptive_max_pool3d_backward.default(grad, input, indices)


def _pool_backward_out(
    grad: Tensor, input: Tensor, indices: Tensor, *, grad_input: Tensor
) -> Tensor:
    _require_work(grad, input, indices)
    _require(indices.dtype == torch.int64)
    _require(grad_input.device == input.device and _can_hold(grad_input, input.shape, input.dtype))
    if grad_input.numel() == 0:
        gradient = _pool_backward(grad, input, indices)
        return grad_input.resize_(input.shape).copy_(gradient)
    _ours.adaptive_max_pool3d_backward_into.default(grad, input, indices, grad_input)
    return grad_input


def _can_hold(out: Tensor, shape: Sequence[int], dtype: torch.dtype) -> bool:
    """Whether `out` can take the result without ATen's warning about resizing."""
    return out.dtype == dtype and (out.shape == shape or out.numel() == 0)


# The `out` variants of sampling call the plain ones.
_KERNELS: dict[str, Callable[..., Any]] = {
    "grid_sampler_3d": _sample,
    "grid_sampler_3d_backward": _sample_backward,
    "adaptive_max_pool3d": _pool,
    "adaptive_max_pool3d.out": _pool_out,
    "adaptive_max_pool3d_backward": _pool_backward,
    "adaptive_max_pool3d_backward.grad_input": _pool_backward_out,
}

_on_cpu = Switch(Overrides(_KERNELS, "CPU").enable)
_on_cuda = Switch(Overrides(_KERNELS, "CUDA").enable)


def may_replace_stock(tensor: Tensor) -> bool:
    """Whether our kernels may take the place of stock code that works. On CUDA, only if asked."""
    return tensor.is_cpu or (tensor.is_cuda and _on_cuda.is_on)
