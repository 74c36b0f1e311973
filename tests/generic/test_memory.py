"""Sizes that cannot be had, and leaks. Both run in a process whose address space is capped."""

import ctypes
import gc
import itertools
import multiprocessing
import re
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import pytest
import torch

import voxops
from records import RECORDS
from voxops import _runtime

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc and sets RLIMIT_AS")

LIBC = ctypes.CDLL(None)

POINTS, BOXES = torch.linspace(0, 4, 60).view(1, 20, 3), torch.ones(1, 2, 7)
COORDS, VOLUME = POINTS.int(), torch.ones(1, 2, 3, 3, 3)

WITH_SIZE = {record.name: record for record in RECORDS if record.with_output_size}

# Small outputs from inputs that repeat one element, so that only the scratch is large.
MANY = 2**30
CLOUD, ONES = POINTS[:, :1].expand(1, MANY, 3), torch.ones(()).expand(1, MANY, 3)
WITH_SCRATCH = {
    "ball_query": lambda: voxops.ball_query(CLOUD, POINTS, 1.0, 2),
    "furthest_point_sample": lambda: voxops.furthest_point_sample(CLOUD, 2),
    "knn": lambda: voxops.knn(CLOUD, POINTS, 2),
    "points_in_boxes": lambda: voxops.points_in_boxes(POINTS, BOXES[:, :1].expand(1, MANY, 7)),
    "roipoint_pool3d": lambda: voxops.roipoint_pool3d(CLOUD, ONES, BOXES.repeat(1, 20, 1), 2),
    "voxel_pool": lambda: voxops.voxel_pool(COORDS[:, :1].expand(1, MANY, 3), ONES, (2, 2, 2)),
}


def bytes_from_malloc():
    """Unlike the resident size, this does not grow with fragmentation."""

    class Totals(ctypes.Structure):
        _fields_ = (("counts", ctypes.c_size_t * 10),)

    LIBC.mallinfo2.restype = Totals
    _, _, _, _, mapped, _, _, in_arenas, _, _ = LIBC.mallinfo2().counts
    return mapped + in_arenas


def cap_memory():
    torch.set_num_threads(1)  # a thread's stack and arena count too
    _, hard = resource.getrlimit(resource.RLIMIT_AS)
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (mapped + 2**30, hard))


@pytest.fixture(scope="module")
def capped():
    """Runs a function there."""
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["torch"])
    with ProcessPoolExecutor(1, processes, initializer=cap_memory) as process:
        yield lambda *call: process.submit(*call).result()


def call_with_size(name, size, recording):
    record = WITH_SIZE[name]
    sample = record.sample(variant=record.with_output_size(size))
    tensors = (t.requires_grad_(recording and t.is_floating_point()) for t in sample.tensors)
    sample.bind(record.function)(*tensors)


# Recording a gradient takes a call through the dispatcher.
each_route = pytest.mark.parametrize("recording", [False, True])


@each_route
@pytest.mark.parametrize("name", WITH_SIZE)
def test_outputs_that_do_not_fit(capped, name, recording):
    message = rf"^{name}: cannot allocate [\d,]{{13,}} bytes for .*\b{MANY}\b"
    with pytest.raises(MemoryError, match=message):
        capped(call_with_size, name, MANY, recording)


@each_route
@pytest.mark.parametrize("size", [2**62, 2**63 - 1])
@pytest.mark.parametrize("name", WITH_SIZE)
def test_sizes_that_overflow(capped, name, size, recording):
    with pytest.raises(ValueError, match=rf"^{name}: .*\b{size}"):
        capped(call_with_size, name, size, recording)


def test_sizes_that_overflow_without_data():
    with pytest.raises(ValueError, match="overflow") as caught:
        voxops.knn(POINTS.to("meta"), POINTS.to("meta"), 2**62)
    assert str(caught.value) == (
        "knn: sizes must not overflow 64 bits, got points of shape (1, 20, 3),"
        " queries of shape (1, 20, 3), k=4611686018427387904"
    )


def call_with_scratch(name):
    try:
        WITH_SCRATCH[name]()
    finally:
        assert not _runtime._scratch


@pytest.mark.parametrize("name", WITH_SCRATCH)
def test_scratch_that_does_not_fit(capped, name):
    with pytest.raises(MemoryError, match=rf"^{name}: cannot allocate [\d,]{{13,}} bytes for "):
        capped(call_with_scratch, name)


def test_code_that_retries_on_torchs_error_still_can(capped):
    with pytest.raises(torch.OutOfMemoryError, match="DefaultCPUAllocator: can't allocate memory"):
        capped(call_with_size, "knn", MANY, False)


def failing(error, text, function, *args):
    def call():
        with pytest.raises(error, match=re.escape(text)):
            function(*args)

    return call


def calls_and_their_tensors():
    large, indices = torch.rand(1, 20_000, 3), torch.full((1, 4), 50)
    grid = torch.zeros(1, 1, 1, 1, 3, dtype=torch.int32)
    stray = torch.full((1, 1, 1, 300, 300), -1)
    planes = torch.ones(1, 1, 1, 300, 300).mT  # copied to torch's memory before the error
    calls = [
        partial(voxops.knn, large, POINTS, 2),  # borrows torch's memory
        partial(torch.ops.voxops.knn, POINTS, POINTS, 2),
        failing(IndexError, "indices", voxops.group_points, POINTS, indices),
        failing(
            IndexError, "indices", voxops.adaptive_max_pool3d_backward, planes, VOLUME[:, :1], stray
        ),
        failing(TypeError, "grid", voxops.grid_sample3d, VOLUME, grid),
        failing(ValueError, "queries", voxops.knn, BOXES, POINTS, 2),
        failing(MemoryError, "knn", WITH_SCRATCH["knn"]),
    ]
    tensors = [large, indices, grid, stray, planes, POINTS, BOXES, VOLUME, CLOUD]
    for record in RECORDS:
        sample = record.sample()
        tensors += sample.tensors
        calls += [
            partial(record.function, **sample.arguments),
            partial(sample.evaluate, record.function),
        ]
        for error, size in ((MemoryError, MANY), (ValueError, 2**62)):
            if record.with_output_size:
                call = partial(record.function, **sample.arguments | record.with_output_size(size))
                calls.append(failing(error, record.name, call))
    return calls, tensors


def growth_over(rounds):
    calls, tensors = calls_and_their_tensors()

    def run_and_measure(count):
        for call in itertools.islice(itertools.cycle(calls), count):
            call()
        gc.collect()
        sys._clear_type_cache()  # it keeps up to 4,096 names alive
        return {
            "bytes": bytes_from_malloc(),
            "scratch": len(_runtime._scratch),
            "tensors": sum(type(thing) is torch.Tensor for thing in gc.get_objects()),
            "holders": sum(sys.getrefcount(tensor) + tensor._use_count() for tensor in tensors),
            "objects": sys.getallocatedblocks(),
        }

    before = run_and_measure(20 * len(calls))  # which fills the caches
    after = run_and_measure(rounds * len(calls))
    return {kind: after[kind] - before[kind] for kind in before}


@pytest.mark.skipif(not hasattr(LIBC, "mallinfo2"), reason="needs glibc 2.33")
def test_repeated_calls_leak_nothing(capped):
    rounds = 200
    growth = capped(growth_over, rounds)
    assert (growth["scratch"], growth["tensors"], growth["holders"]) == (0, 0, 0)
    assert growth["objects"] < rounds / 2  # one call that leaks one object would add `rounds`
    assert growth["bytes"] < rounds * 256
