"""The rows that a maximum came from, which an operator records only if they are wanted."""

import torch
from torch import Tensor

from .._runtime import as_output


def allocate_winners(output: Tensor, wanted: bool) -> tuple[Tensor, Tensor]:
    """Unwanted ones have no rows, as `torch.jit.trace` takes no optional result on torch 2.10."""
    return output, output.new_empty(
        output.shape[0] if wanted else 0, output.shape[1], dtype=torch.int64
    )


def as_outputs(output: Tensor, winners: Tensor, wanted: bool) -> tuple[object, object]:
    return as_output(output), as_output(winners if wanted else None)


def if_wanted(output: Tensor, winners: Tensor | None, wanted: bool) -> tuple[Tensor, Tensor]:
    """The results of a reference, in the same form."""
    return (output, winners) if wanted and winners is not None else allocate_winners(output, False)
