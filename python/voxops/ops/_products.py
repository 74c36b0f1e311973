"""Dense matrix products, which are torch's, with bits that do not depend on the threads."""

import torch
from torch import Tensor

from .. import _core

# A block's side. Smaller ones would spend more of their time packing the operands.
_SIDE = 256


def multiply(out: Tensor, a: Tensor, b: Tensor, *, add: bool = False) -> None:
    """Writes `a @ b` to `out`, or adds it. Each is a batch of matrices.

    On the CPU, BLAS sums in an order that depends on its number of threads. It uses only one inside
    a parallel region, so there each block of `out` is a task.
    """
    if not out.is_cpu:
        out.baddbmm_(a, b, beta=int(add))
        return
    matrices, rows, columns = out.shape
    together = max(_SIDE**2 // max(rows * columns, 1), 1)
    blocks = [
        (slice(first, first + together), slice(top, top + _SIDE), slice(left, left + _SIDE))
        for first in range(0, matrices, together)
        for top in range(0, rows, _SIDE)
        for left in range(0, columns, _SIDE)
    ]

    def task(index: int) -> None:
        own, lines, across = blocks[index]
        with torch.inference_mode():  # torch's threads do not inherit the caller's modes
            out[own, lines, across].baddbmm_(a[own, lines], b[own, :, across], beta=int(add))

    _core.run_tasks(len(blocks), task)
