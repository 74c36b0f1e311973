"""What the ONNX forms of pooling into a grid share."""

import math
from collections.abc import Sequence

from torch import Tensor


def sum_in_cells(cell: Tensor, terms: Tensor, shape: Sequence[int]) -> Tensor:
    """Sums terms, (C, N), into (B, C, ...), by their flat index in `shape`, (B, ...).

    An index one past the end drops its term. This becomes ScatterElements, which ONNX Runtime does
    fastest along the last axis. Its ScatterND is faster still, but its threads lose repeated terms.
    """
    channels, cells = terms.shape[0], math.prod(shape)
    sums = terms.new_zeros(channels, cells + 1).scatter_add(1, cell.expand_as(terms), terms)
    return sums[:, :cells].reshape(channels, *shape).transpose(0, 1)
