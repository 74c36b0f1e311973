from collections.abc import Iterator

import torch
from torch import Tensor

from ..._inputs import in_one_type
from ..._sparse_plan import SparsePlan
from ..._widening import widened


def sparse_conv(
    features: Tensor, weight: Tensor, plan: SparsePlan, bias: Tensor | None = None
) -> Tensor:
    """See `voxops.sparse_conv`."""
    rows, weight, bias = in_one_type(features, weight, bias)
    return _sparse_conv(rows, weight, bias, plan.sources).to(features.dtype)


def _sparse_conv(features: Tensor, weight: Tensor, bias: Tensor | None, sources: Tensor) -> Tensor:
    """Unrounded."""
    rows, filters = widened(features), widened(weight).flatten(2).unbind(2)
    sums = rows.new_zeros(sources.shape[-1], weight.shape[0])
    for matrix, (inputs, outputs) in zip(filters, _pairs(sources, len(rows)), strict=True):
        sums.index_add_(0, outputs, rows.index_select(0, inputs) @ matrix.T)
    return sums if bias is None else sums + widened(bias)


def _weight_gradient(grad_output: Tensor, features: Tensor, sources: Tensor) -> Tensor:
    """Unrounded."""
    grads, rows = widened(grad_output), widened(features)
    taps = [grads[outputs].T @ rows[inputs] for inputs, outputs in _pairs(sources, len(rows))]
    return torch.stack(taps, 2).view(*taps[0].shape, *sources.shape[:-1])


def _pairs(sources: Tensor, count: int) -> Iterator[tuple[Tensor, Tensor]]:
    """For each tap, the rows of inputs and of the outputs that read them."""
    for inputs in sources.flatten(0, -2):
        outputs = ((inputs >= 0) & (inputs < count)).nonzero()[:, 0]
        yield inputs[outputs].long(), outputs
