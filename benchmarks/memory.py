"""How much a job takes from torch's allocator, which also lends the kernels their scratch."""

import itertools
from collections.abc import Callable

import torch


def peak_bytes(job: Callable[[], object]) -> int:
    """The most that it holds at once, results included."""
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        job()
    assert profile.kineto_results is not None
    changes = [event for event in profile.kineto_results.events() if event.name() == "[memory]"]
    changes.sort(key=lambda event: event.start_ns())
    return max(itertools.accumulate((event.nbytes() for event in changes), initial=0))
