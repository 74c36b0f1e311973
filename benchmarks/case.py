from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

import voxops
from voxops import reference

Result = Tensor | tuple[Tensor, ...]


@dataclass(frozen=True)
class Case:
    """One job, done by voxops and by a peer."""

    ours: Callable[[], Result]
    peer: Callable[[], Any]
    peer_name: str
    bytes_read: int  # that no method can avoid; what must be written is the result
    exact: Callable[[], Result] | None = None  # to check against, if the peer's form is not ours


@dataclass(frozen=True)
class Contrast:
    """voxops on awkward input, and on ordinary input of the same size."""

    awkward: Callable[[], object]
    ordinary: Callable[[], object]
    ordinary_name: str


def size_of(tensors: Iterable[Tensor]) -> int:
    return sum(tensor.nbytes for tensor in tensors)


Cases = dict[str, Callable[[], Case]]


def gradients(output: Tensor, *inputs: Tensor) -> tuple[Tensor, Callable[[], tuple[Tensor, ...]]]:
    """A seeded gradient for `output`, and the call that takes it back to `inputs`."""
    grad = torch.empty_like(output).normal_(generator=torch.Generator().manual_seed(1))
    return grad, partial(torch.autograd.grad, output, inputs, grad, retain_graph=True)


def beside_reference(name: str, *arguments: object) -> Case:
    """The public function of that name, with its reference as the peer."""
    ours, peer = (partial(getattr(module, name), *arguments) for module in (voxops, reference))
    read = size_of(value for value in arguments if isinstance(value, Tensor))
    return Case(ours, peer, "voxops.reference", read)


def training_step(function: Callable[..., Tensor], *inputs: Tensor) -> Callable[[], Result]:
    """The forward pass and every gradient, as one call."""
    leaves = [tensor.detach().requires_grad_() for tensor in inputs]
    with torch.no_grad():
        grad = function(*leaves).normal_(generator=torch.Generator().manual_seed(1))
    return lambda: torch.autograd.grad(function(*leaves), leaves, grad)


def beside_peer(
    ours: Callable[..., Tensor],
    peer: Callable[..., Tensor],
    peer_name: str,
    *inputs: Tensor,
    train: bool,
) -> Case:
    """Two functions of the same inputs, forward alone or with the backward pass."""
    prepare = training_step if train else partial
    return Case(prepare(ours, *inputs), prepare(peer, *inputs), peer_name, size_of(inputs))


def beside_gather(
    ours: Callable[..., Tensor], peer: Callable[..., Tensor], *inputs: Tensor, backward: bool
) -> Case:
    """A gather of the first input, forward or backward."""
    if not backward:
        return Case(partial(ours, *inputs), partial(peer, *inputs), "gather", size_of(inputs))
    leaves = [t.requires_grad_() for t in inputs if t.is_floating_point()]
    grad, job = gradients(ours(*inputs), *leaves)
    return Case(job, gradients(peer(*inputs), *leaves)[1], "gather", size_of([grad, *inputs[1:]]))
