"""Ctrl-C during a long call, and the floating-point mode of the threads."""

import itertools
import signal

import pytest
import torch

import voxops
from records import assert_same_bits, each_record


def repeated(*shape, times):
    """Random values whose axis 1 repeats, so that a long call needs little memory."""
    return torch.rand(shape[0], 1, *shape[1:]).expand(shape[0], times, *shape[1:])


def sphere(count):
    return torch.nn.functional.normalize(torch.randn(1, count, 3), dim=2)


def near_centre(count):
    return torch.randn(1, count, 3) * 1e-6


def sampling_backward():
    volume = torch.rand(1, 1, 2, 2, 2)
    grid, grad = repeated(1, 1000, 1000, 3, times=1000), torch.ones(()).expand(1, 1, *[1000] * 3)
    backward = torch.ops.voxops.grid_sample3d_backward
    return backward, grad, volume, grid, "bicubic", "zeros", False, True, False


# Each takes from many seconds to minutes.
LONG_CALLS = {
    "knn": lambda: (voxops.knn, sphere(400_000), near_centre(400_000), 1),
    "knn in 64 dimensions": lambda: (voxops.knn, *[torch.randn(1, 200_000, 64)] * 2, 1),
    "ball_query": lambda: (voxops.ball_query, sphere(400_000), near_centre(400_000), 0.9999, 1),
    "furthest_point_sample": lambda: (
        torch.ops.voxops.furthest_point_sample_by_distances,
        repeated(2, 400_000, times=400_000),
        400_000,
    ),
    "grid_sample3d_backward": sampling_backward,
    "adaptive_max_pool3d": lambda: (
        voxops.adaptive_max_pool3d,
        repeated(1, 64, 64, 64, times=1_000_000),
        1,
    ),
}


@pytest.fixture
def _two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@pytest.mark.usefixtures("_two_threads")
@pytest.mark.parametrize("name", LONG_CALLS)
def test_a_signal_is_handled_inside_the_kernel(name):
    """A handler that waited for the call to end would run only once."""
    function, *arguments = LONG_CALLS[name]()
    times = itertools.count(1)

    def handle(_number, frame):
        if frame.f_code.co_name.startswith("_native") and next(times) == 3:
            raise KeyboardInterrupt

    before = signal.signal(signal.SIGALRM, handle)
    signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
    try:
        with pytest.raises(KeyboardInterrupt):
            function(*arguments)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert not voxops._runtime._scratch


@pytest.mark.usefixtures("_two_threads")
@each_record
def test_every_thread_flushes_subnormals_if_the_caller_does(record):
    sample = record.sample(sizes=record.large)
    sample.evaluate(record.function)  # starts torch's threads, which then keep their own mode
    tensors = [t * 1e-39 if t.is_floating_point() else t for t in sample.tensors]
    results = []
    torch.set_flush_denormal(True)
    try:
        for threads in (1, 2):
            torch.set_num_threads(threads)
            results.append(sample.bind(record.function)(*tensors))
    finally:
        torch.set_flush_denormal(False)
    assert_same_bits(*results)
