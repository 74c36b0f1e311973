"""Scratch comes from torch's allocator, and from nothing above it."""

import contextlib

import pytest
import torch
from torch._subclasses import FakeTensorMode

from voxops import _runtime


@contextlib.contextmanager
def deterministic():
    torch.use_deterministic_algorithms(True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)


@pytest.mark.parametrize(
    "mode",
    [deterministic, FakeTensorMode, lambda: torch.device("meta")],
    ids=["deterministic", "fake", "meta"],
)
def test_torch_counts_it_and_no_operator_touches_it(mode):
    size = 1 << 20
    with mode(), torch.autograd.profiler.profile(profile_memory=True) as run:
        address = _runtime._allocate_scratch(size, "cpu")
        del _runtime._scratch[address]
    assert address > 0
    assert address % 64 == 0
    events = [(event.name, event.cpu_memory_usage) for event in run.function_events]
    assert events == [("[memory]", size), ("[memory]", -size)]
