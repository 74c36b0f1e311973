from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from ..._inputs import plain
from ..._widening import widened


def adaptive_max_pool3d(
    input: Tensor, output_size: int | Sequence[int | None], return_indices: bool = False
) -> Tensor | tuple[Tensor, Tensor]:
    """See `voxops.adaptive_max_pool3d`."""
    output_size = plain(output_size)
    sizes = [output_size] * 3 if isinstance(output_size, int) else output_size
    kept = [old if new is None else new for old, new in zip(input.shape[-3:], sizes, strict=True)]
    shape = (*input.shape[:-3], *kept)
    if 0 in shape:
        indices = input.new_empty(shape, dtype=torch.int64)
    else:
        indices = F.adaptive_max_pool3d(input.detach().contiguous(), tuple(kept), True)[1]
        indices = indices.long()  # some devices give int32
    # Gathered, so that the gradient of a half type is summed in float32.
    output = widened(input).flatten(-3).gather(-1, indices.flatten(-3)).view(shape).to(input.dtype)
    return (output, indices) if return_indices else output


def adaptive_max_pool3d_backward(
    grad_output: Tensor, input: Tensor, indices: Tensor, *, out: Tensor | None = None
) -> Tensor:
    """See `voxops.adaptive_max_pool3d_backward`."""
    grads = widened(grad_output.to(torch.promote_types(grad_output.dtype, input.dtype))).flatten(-3)
    sums = (
        grads.new_zeros(input.shape).flatten(-3).scatter_add(-1, indices.flatten(-3).long(), grads)
    )
    grad_input = sums.view(input.shape).to(input.dtype)
    return grad_input if out is None else out.resize_(input.shape).copy_(grad_input)
