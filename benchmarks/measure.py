"""Times one case, and its floor."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from voxops._demo.timing import median_seconds
from voxops._runtime import as_output

from .case import Case, Result, size_of

_PROBE_FLOATS = 1 << 25  # 128 MiB: larger than the caches
_SLOW_SECONDS = 2  # beside which a first call's start-up is lost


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
    bytes_read: int
    bytes_written: int

    @property
    def ratio(self) -> float:
        return self.peer / self.ours

    def over_floor(self, bandwidth: Bandwidth) -> float:
        return self.ours / (self.bytes_read / bandwidth.read + self.bytes_written / bandwidth.write)


def measure_bandwidth() -> Bandwidth:
    def allocate_and_fill() -> Tensor:
        block = torch.empty(_PROBE_FLOATS)
        as_output(block)
        return block.zero_()

    block = allocate_and_fill()
    read, write = median_seconds([block.max, allocate_and_fill], rounds=15, budget=1)
    return Bandwidth(block.nbytes / read, block.nbytes / write)


def _tensors(result: Result) -> tuple[Tensor, ...]:
    return result if isinstance(result, tuple) else (result,)


def _largest(tensor: Tensor) -> float:
    lowest, highest = tensor.aminmax()
    return torch.maximum(-lowest, highest).item()


def assert_close(result: Result, expected: Result) -> None:
    for ours, peer in zip(_tensors(result), _tensors(expected), strict=True):
        # Both sides round in float32, and sum in different orders.
        atol = 1e-5 * _largest(peer) if peer.is_floating_point() else 0
        # torch's check takes many passes, so a plain one goes first.
        if not (atol and ours.shape == peer.shape and _largest(ours - peer) <= atol):
            torch.testing.assert_close(ours, peer, rtol=0, atol=atol)


def check(case: Case) -> int:
    """Compares the two results, and returns the size of one."""
    result = case.ours()
    assert_close(result, (case.exact or case.peer)())
    return size_of(_tensors(result))


def time_both(
    ours: Callable[[], Any],
    peer: Callable[[], Any],
    compare: Callable[[Any, Any], None],
    seconds: float,
) -> list[float]:
    """Compares the first results, then times each. A very slow peer runs only that once."""
    result = ours()  # first, so that the peer does not pay for starting torch's threads
    start = time.perf_counter()
    theirs = peer()
    once = time.perf_counter() - start
    compare(result, theirs)
    del result, theirs
    if once > _SLOW_SECONDS:
        return [*median_seconds([ours], rounds=3, budget=seconds), once]
    return median_seconds([ours, peer], rounds=1 if once > seconds else 3, budget=seconds)


def measure(case: Case, seconds: float, checked: bool = True) -> Timing:
    written = 0

    def compare(result: Result, theirs: Result) -> None:
        nonlocal written
        written = size_of(_tensors(result))
        if checked:
            assert_close(result, case.exact() if case.exact else theirs)

    ours, peer = time_both(case.ours, case.peer, compare, seconds)
    return Timing(case.peer_name, ours, peer, case.bytes_read, written)
