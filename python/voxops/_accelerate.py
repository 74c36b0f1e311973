"""Our kernels behind ATen's operators."""

import contextlib
import itertools
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ._runtime import HAS_CUDA, runs_on_gpu
from ._switch import Handle, Switch
from .ops.sampling.grid_sample3d import MODE_NAMES, PADDING_NAMES

_ours = torch.ops.voxops

_STOCK_MODES = 3 if torch.__version__ >= "2.15" else 2  # tricubic came with that release


def accelerate() -> Handle:
    """Makes 5D `F.grid_sample` and `F.adaptive_max_pool3d` use voxops' kernels on the CPU and CUDA.

    This holds for every thread, and covers their backwards and `out` variants. Shapes, strides,
    types and exception types stay PyTorch's.

    Returns:
        A handle whose `remove()` restores PyTorch's kernels. It is also a context manager.
    """
    return _switch.hold()


class _Declined(ValueError):
    """The call is left to PyTorch's kernel, which decides whether it is an error."""


def _require(condition: bool) -> None:
    if not condition:
        raise _Declined


def _sampling(input: Tensor, grid: Tensor, mode: int, padding: int) -> tuple[str, str]:
    _require(input.dtype == grid.dtype and input.numel() > 0 and grid.numel() > 0)
    _require(0 <= mode < _STOCK_MODES and 0 <= padding < len(PADDING_NAMES))
    return MODE_NAMES[mode], PADDING_NAMES[padding]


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
    # ATen returns the grid's gradient whatever the mask. Only its own autograd node ignores it.
    node = torch._C._current_autograd_node()
    for_grid = wanted[1] or node is None or not node.name().startswith("GridSampler3DBackward")
    grad_input, grad_grid = _ours.grid_sample3d_backward.default(
        grad, input, grid, *_sampling(input, grid, mode, padding), aligned, wanted[0], for_grid
    )
    if grad_input is not None:  # the view sets the strides of axes of size 1 too
        grad_input = grad_input.contiguous().view(-1).view(input.shape).detach()
    return grad_input, grad_grid


def _pool(input: Tensor, size: Sequence[int]) -> Any:
    _require(input.ndim in (4, 5) and input.numel() > 0 and len(size) == 3 and min(size) > 0)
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
    _require(indices.dtype == torch.int64 and input.numel() > 0 and grad.numel() > 0)
    return _ours.adaptive_max_pool3d_backward.default(grad, input, indices)


def _pool_backward_out(
    grad: Tensor, input: Tensor, indices: Tensor, *, grad_input: Tensor
) -> Tensor:
    _require(indices.dtype == torch.int64 and input.numel() > 0 and grad.numel() > 0)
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


def _or_stock(ours: Callable[..., Any], stock: Any) -> Callable[..., Any]:
    def kernel(keys: torch.DispatchKeySet, *args: Any, **kwargs: Any) -> Any:
        with contextlib.suppress(ValueError, TypeError):
            _require(not args[0].is_cuda or runs_on_gpu(args[0].device.index))
            return ours(*args, **kwargs)
        return stock.call_boxed(keys, *args, **kwargs)

    return kernel


def _override() -> Callable[[], None]:
    library = torch.library.Library("aten", "IMPL")
    keys = ["CPU", "CUDA"] if HAS_CUDA and torch.backends.cuda.is_built() else ["CPU"]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for key, (name, ours) in itertools.product(keys, _KERNELS.items()):
            kernel = _or_stock(ours, torch.library.get_kernel(f"aten::{name}", key))
            library.impl(name, kernel, key, with_keyset=True, allow_override=True)
    return library._destroy


_switch = Switch(_override)
