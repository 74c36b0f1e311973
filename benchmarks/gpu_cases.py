"""What operators build their GPU cases with."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

from voxops._selftest.comparison import deterministic

from . import case
from .case import Case, Result, size_of
from .sensors import Sensors

_Operator = Callable[..., Result]


@dataclass(frozen=True)
class Gpu:
    device: str
    batch: int
    sensors: Sensors

    def batched(self, *tensors: Tensor) -> list[Tensor]:
        return [t.to(self.device)[torch.arange(self.batch) % len(t)] for t in tensors]

    def batched_sites(self, coords: Tensor) -> Tensor:
        """One sample's (N, 1 + axes), in every sample."""
        (sites,) = self.batched(coords[None])
        sites[..., 0] = torch.arange(self.batch, device=self.device)[:, None]
        return sites.flatten(0, 1)


@dataclass(frozen=True)
class Target:
    """Met by a ratio to the peer, or by a share of the copy bandwidth, whichever it has.

    Cases with the same `mean`, a name and a ratio, must also reach that as their geometric mean.
    """

    ratio: float | None = None
    of_copy: float | None = None
    mean: tuple[str, float] | None = None

    def __str__(self) -> str:
        ways = self.ratio and f"{self.ratio:g}x", self.of_copy and f"{self.of_copy:.0%}"
        return " or ".join(way for way in ways if way)

    def judge(self, ratio: float, of_copy: float) -> str:
        pairs = (ratio, self.ratio), (of_copy, self.of_copy)
        reached = [value >= least for value, least in pairs if least is not None]
        return "met" if any(reached) else "missed" if reached else ""


NO_TARGET = Target()
NEAR_A_COPY = Target(of_copy=0.7)
POINTS_AND_BOXES = Target(ratio=10)


@dataclass(frozen=True)
class GpuCase:
    """Each is made by itself, so that a new process can take over after one has crashed."""

    make: Callable[[Gpu], Case]
    target: Target


@dataclass(frozen=True)
class Pair:
    """voxops and a peer, as functions of the same inputs.

    The bytes are those that no method can avoid reading: by default, all the inputs forward, and
    the result's gradient backward.
    """

    ours: _Operator
    peer: _Operator
    peer_name: str
    inputs: list[Tensor]
    leaves: list[Tensor]
    forward_bytes: int | None = None
    backward_bytes: int | None = None


def beside_reference(
    name: str, arguments: Callable[[Gpu], tuple[object, ...]], target: Target = POINTS_AND_BOXES
) -> dict[str, GpuCase]:
    def make(gpu: Gpu) -> Case:
        placed = [a.to(gpu.device) if isinstance(a, Tensor) else a for a in arguments(gpu)]
        return replace(case.beside_reference(name, *placed), peer_name="reference")

    return {name: GpuCase(make, target)}


def both_ways(
    name: str,
    make: Callable[[Gpu], Pair],
    forward: Target,
    backward: Target | None = None,
    *,
    repeatable: Target | None = None,
) -> dict[str, GpuCase]:
    """Backward has forward's target unless given one. `repeatable` adds deterministic mode's."""
    cases = {
        name: GpuCase(lambda gpu: _forward(make(gpu)), forward),
        f"{name} backward": GpuCase(lambda gpu: _backward(make(gpu)), backward or forward),
    }
    if repeatable is not None:
        cases[f"{name} backward, deterministic"] = GpuCase(
            lambda gpu: _deterministic(_backward(make(gpu))), repeatable
        )
    return cases


def _forward(pair: Pair) -> Case:
    ours, peer = (partial(operator, *pair.inputs) for operator in (pair.ours, pair.peer))
    return Case(ours, peer, pair.peer_name, pair.forward_bytes or size_of(pair.inputs))


def _backward(pair: Pair) -> Case:
    for leaf in pair.leaves:
        leaf.requires_grad_()
    outputs = [_first(operator(*pair.inputs)) for operator in (pair.ours, pair.peer)]
    grad = torch.randint_like(outputs[0], -8, 9) / 8  # a few of these add exactly in a half type
    jobs = [partial(torch.autograd.grad, o, pair.leaves, grad, retain_graph=True) for o in outputs]
    return Case(jobs[0], jobs[1], pair.peer_name, pair.backward_bytes or grad.nbytes)


def _deterministic(both: Case) -> Case:
    """The peer keeps its atomics."""
    return replace(both, ours=deterministic()(both.ours))


def _first(result: Result) -> Tensor:
    return result[0] if isinstance(result, tuple) else result
