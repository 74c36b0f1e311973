from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

Result = Tensor | tuple[Tensor, ...]


@dataclass(frozen=True)
class Case:
    """One job, done by voxops and by a peer."""

    ours: Callable[[], Result]
    peer: Callable[[], Any]
    peer_name: str
    bytes_read: int  # that no method can avoid; what must be written is the result
    exact: Callable[[], Result] | None = None  # to check against, if the peer's form is not ours


def size_of(tensors: Iterable[Tensor]) -> int:
    return sum(tensor.nbytes for tensor in tensors)


Cases = dict[str, Callable[[], Case]]


def gradients(output: Tensor, *inputs: Tensor) -> tuple[Tensor, Callable[[], tuple[Tensor, ...]]]:
    """A seeded gradient for `output`, and the call that takes it back to `inputs`."""
    grad = torch.empty_like(output).normal_(generator=torch.Generator().manual_seed(1))
    return grad, partial(torch.autograd.grad, output, inputs, grad, retain_graph=True)
