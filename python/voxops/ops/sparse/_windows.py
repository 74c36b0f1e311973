"""Sparse convolution on a GPU: the core gathers windows into a matrix, and torch multiplies."""

from collections.abc import Iterator

from torch import Tensor

from ... import _core
from ..._runtime import to_dlpack
from ..._widening import widened

# Windows of this many elements are enough to fill a GPU.
_ENOUGH = 1 << 24


def convolve(
    features: Tensor, weight: Tensor, bias: Tensor | None, sources: Tensor, output: Tensor
) -> None:
    filters = weight.movedim(1, -1).flatten(1).T
    if bias is not None:
        output.copy_(bias)
    for rows, windows in _in_parts(features, sources):
        output[rows].addmm_(windows, filters, beta=int(bias is not None))


def weight_gradient(grad_output: Tensor, features: Tensor, sources: Tensor) -> Tensor:
    """Unrounded, as the parts are summed."""
    grads, kernel = widened(grad_output), sources.shape[:-1]
    sums = grads.new_zeros(grads.shape[1], *kernel, features.shape[1])
    for rows, windows in _in_parts(widened(features), sources):
        sums.flatten(1).addmm_(grads[rows].T, windows)
    return sums.movedim(-1, 1)


def _in_parts(features: Tensor, sources: Tensor) -> Iterator[tuple[slice, Tensor]]:
    """Some of the output's rows, and their windows as (rows, taps * C), in one reused buffer."""
    table = sources.flatten(0, -2).contiguous()
    (taps, outputs), channels = table.shape, features.shape[1]
    step = max(max(features.numel(), _ENOUGH) // max(taps * channels, 1), 1)
    buffer = features.new_empty(min(step, outputs), taps, channels)
    for first in range(0, outputs, step):
        rows, windows = slice(first, first + step), buffer[: outputs - first]
        _core.gather_windows(*map(to_dlpack, (features, table[:, rows], windows)))
        yield rows, windows.flatten(1)
