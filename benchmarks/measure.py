"""Times one case, and its floor."""

import time
from dataclasses import dataclass

import torch
from torch import Tensor

from voxops._demo.timing import median_seconds
from voxops._runtime import as_output

from .case import Case, Result, size_of

_PROBE_FLOATS = 1 << 25  # 128 MiB: larger than the caches
_SLOW_SECONDS = 5  # a peer that takes longer is timed once


@dataclass(frozen=True)
class Bandwidth:
    """Bytes a second. Writing includes allocating, as it does for the operators."""

    read: float
    write: float


@dataclass(frozen=True)
class Timing:
    peer_name: str
    ours: float
    peer: float
    floor: float
    bandwidth: Bandwidth

    @property
    def ratio(self) -> float:
        return self.peer / self.ours

    @property
    def over_floor(self) -> float:
        return self.ours / self.floor


def _measure_bandwidth() -> Bandwidth:
    def allocate_and_fill() -> Tensor:
        block = torch.empty(_PROBE_FLOATS)
        as_output(block)
        return block.zero_()

    block = allocate_and_fill()
    read, write = median_seconds([block.max, allocate_and_fill], rounds=15, budget=0.5)
    return Bandwidth(block.nbytes / read, block.nbytes / write)


def _tensors(result: Result) -> tuple[Tensor, ...]:
    return result if isinstance(result, tuple) else (result,)


def check(case: Case) -> int:
    """Compares the two results, and returns the size of one."""
    results = _tensors(case.ours())
    for ours, peer in zip(results, _tensors((case.exact or case.peer)()), strict=True):
        # Both sides round in float32, and sum in different orders.
        atol = 1e-5 * peer.abs().max().item() if peer.is_floating_point() else 0
        torch.testing.assert_close(ours, peer, rtol=0, atol=atol)
    return size_of(results)


def measure(case: Case) -> Timing:
    start = time.perf_counter()
    written = check(case)
    rounds = 7 if time.perf_counter() - start < _SLOW_SECONDS else 1
    ours, peer = median_seconds([case.ours, case.peer], rounds=rounds, budget=1)
    bandwidth = _measure_bandwidth()
    floor = case.bytes_read / bandwidth.read + written / bandwidth.write
    return Timing(case.peer_name, ours, peer, floor, bandwidth)
