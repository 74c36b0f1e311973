"""What operators build their GPU cases with."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

from .case import Case, Result, beside_reference, size_of
from .sensors import Sensors

NamedCases = Iterator[tuple[str, Case]]  # lazy, so that one case's tensors are alive at a time

_Operator = Callable[..., Result]


@dataclass(frozen=True)
class Gpu:
    device: str
    batch: int
    sensors: Sensors

    def batched(self, *tensors: Tensor) -> list[Tensor]:
        return [t.to(self.device)[torch.arange(self.batch) % len(t)] for t in tensors]

    def beside_reference(self, name: str, *arguments: object) -> NamedCases:
        placed = [a.to(self.device) if isinstance(a, Tensor) else a for a in arguments]
        yield name, replace(beside_reference(name, *placed), peer_name="reference")


def both_ways(
    name: str,
    ours: _Operator,
    peer: _Operator,
    peer_name: str,
    inputs: list[Tensor],
    leaves: list[Tensor],
    *,
    also_deterministic: bool = False,
) -> NamedCases:
    """The forward case, then the backward one."""
    yield name, Case(partial(ours, *inputs), partial(peer, *inputs), peer_name, size_of(inputs))
    for leaf in leaves:
        leaf.requires_grad_()
    outputs = [_first(operator(*inputs)) for operator in (ours, peer)]
    grad = torch.randn_like(outputs[0])
    jobs = [partial(torch.autograd.grad, o, leaves, grad, retain_graph=True) for o in outputs]
    backward = Case(jobs[0], jobs[1], peer_name, grad.nbytes)
    yield f"{name} backward", backward
    if also_deterministic:
        repeatable = replace(backward, ours=partial(_deterministically, backward.ours))
        yield f"{name} backward, deterministic", repeatable


def _first(result: Result) -> Tensor:
    return result[0] if isinstance(result, tuple) else result


def _deterministically(job: Callable[[], Result]) -> Result:
    torch._C._set_deterministic_algorithms(True)  # the public switch is slow enough to be timed
    try:
        return job()
    finally:
        torch._C._set_deterministic_algorithms(False)
