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
from model import every_operator, results_and_gradients, scene
from voxops import _runtime
from voxops.ops.points.furthest_point_sample import sample_by_distances
from voxops.ops.pooling.splat_plan import build_csr

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc and sets RLIMIT_AS")

LIBC = ctypes.CDLL(None)

POINTS, BOXES = torch.linspace(0, 4, 60).view(1, 20, 3), torch.ones(1, 2, 7)
COORDS, VOLUME = POINTS.int(), torch.ones(1, 2, 3, 3, 3)
SPACE = (1, 1, 1), (0, 0, 0, 4, 4, 4)

WITH_SIZE = {
    "adaptive_max_pool3d": lambda n, x: voxops.adaptive_max_pool3d(x[None, None], (2, n, 2)),
    "ball_query": lambda n, x: voxops.ball_query(x, x, 1.0, n),
    "furthest_point_sample": lambda n, x: voxops.furthest_point_sample(x, n),
    "furthest_point_sample_by_distances": lambda n, x: sample_by_distances(x[:, :3], n),
    "knn": lambda n, x: voxops.knn(x, x, n),
    "list_points": lambda n, x: build_csr(x[..., 0].int(), x[..., 1].int(), n),
    "roipoint_pool3d": lambda n, x: voxops.roipoint_pool3d(x, x, BOXES.to(x.device), n),
    "splat_plan": lambda n, x: voxops.splat_plan(x.int()[None, None, None], (n, 1, 1)),
    "voxel_pool": lambda n, x: voxops.voxel_pool(x.int(), x, (n, 2, 1)),
    "voxelize": lambda n, x: voxops.voxelize(x[0], *SPACE, n, 9),
}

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
    WITH_SIZE[name](size, POINTS.clone().requires_grad_(recording))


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
        WITH_SIZE["knn"](2**62, POINTS.to("meta"))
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
    coords, features, grid, points, boxes = inputs = scene()
    indices, large = coords.long(), torch.rand(1, 20_000, 3)
    pair, stray = (boxes[0], boxes[1]), torch.full((1, 1, 1, 300, 300), -1)
    planes = torch.ones(1, 1, 1, 300, 300).mT  # copied to torch's memory before the error
    calls = [
        partial(every_operator, *inputs),
        partial(results_and_gradients, every_operator, inputs),
        partial(voxops.box_iou_bev, *pair),
        partial(voxops.box_iou3d, *pair),
        partial(voxops.nms_bev, boxes[0], features[0, 0, :3], 0.1),
        partial(voxops.points_in_boxes, points, boxes),
        partial(voxops.points_in_boxes_mask, points, boxes),
        partial(voxops.group_points, features.mT, indices),
        partial(voxops.interpolate_points, features.mT, indices, points),
        partial(voxops.voxel_coords, points, *SPACE),
        partial(voxops.knn, large, POINTS, 2),  # borrows torch's memory
        partial(torch.ops.voxops.knn, points, points, 2),
        failing(IndexError, "indices", voxops.group_points, features.mT, indices + 50),
        failing(
            IndexError, "indices", voxops.adaptive_max_pool3d_backward, planes, VOLUME[:, :1], stray
        ),
        failing(TypeError, "grid", voxops.grid_sample3d, VOLUME, grid.double()),
        failing(ValueError, "points", voxops.knn, features, points, 2),
        failing(MemoryError, "knn", WITH_SCRATCH["knn"]),
    ]
    for name, call in WITH_SIZE.items():
        calls += [
            partial(call, 3, POINTS),
            failing(MemoryError, name, call, MANY, POINTS),
            failing(ValueError, name, call, 2**62, POINTS),
        ]
    return calls, [*inputs, *pair, indices, large, stray, planes, POINTS, CLOUD]


def growth_over(count):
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
    after = run_and_measure(count)
    return {kind: after[kind] - before[kind] for kind in before}, count // len(calls)


@pytest.mark.skipif(not hasattr(LIBC, "mallinfo2"), reason="needs glibc 2.33")
def test_ten_thousand_calls_leak_nothing(capped):
    growth, rounds = capped(growth_over, 10_000)
    assert (growth["scratch"], growth["tensors"], growth["holders"]) == (0, 0, 0)
    assert growth["objects"] < rounds / 2  # one call that leaks one object would add `rounds`
    assert growth["bytes"] < rounds * 256
