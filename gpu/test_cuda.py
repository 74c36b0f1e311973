"""How the CUDA kernels behave. `./dev gpu` runs this; in its rehearsal the device is the CPU."""

import contextlib
import itertools
import math
import os
from functools import partial

import pytest
import torch
import torch.nn.functional as F

import voxops
from voxops.compat import mx_driving

DEVICE = os.environ.get("VOXOPS_TEST_DEVICE", "cuda")
FLOATS = [torch.float32, torch.float64, torch.float16, torch.bfloat16]
SAMPLINGS = list(
    itertools.product(
        ["bilinear", "nearest", "bicubic"], ["zeros", "border", "reflection"], [False, True]
    )
)

VOXELS = (0.5, 0.5, 2), (0, 0, 0, 6, 5, 4)

needs_gpu = pytest.mark.skipif(DEVICE != "cuda", reason="needs a GPU")
each_way = pytest.mark.parametrize("repeatable", [False, True])


@contextlib.contextmanager
def deterministic(enabled=True):
    torch.use_deterministic_algorithms(enabled)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)


def scene(dtype=torch.float32, channels=16, points=700, seed=0, channels_last=False):
    """volume, grid, coords, points, features, boxes."""
    torch.manual_seed(seed)
    volume = (torch.randn(2, channels, 6, 9, 37) * 4).round().to(dtype)  # with ties
    if channels_last:
        volume = volume.contiguous(memory_format=torch.channels_last_3d)
    geometry = torch.promote_types(dtype, torch.float32)
    grid = torch.rand(2, 1, 7, points // 7, 3, dtype=geometry) * 2.6 - 1.3
    grid[0, 0, 0, :3, 0] = torch.tensor([math.nan, math.inf, 1e30])
    xyz = torch.rand(2, points, 3, dtype=geometry) * 8 - 1
    features = torch.randn(2, points, channels).to(dtype)
    return volume, grid, xyz.floor().int(), xyz, features, torch.rand(2, 9, 7, dtype=geometry) * 5


def train(volume, grid, coords, points, features, boxes, sampling=SAMPLINGS[0]):
    """Every operator's results, and each one's own gradients."""
    volume, grid, points, features = (
        t.detach().requires_grad_() for t in (volume, grid, points, features)
    )
    frustum = coords.view(2, 2, -1, 2, 5, 3)
    depth = points[..., 0].to(features.dtype).view(frustum.shape[:-1])
    context = features[:, :20].view(2, 2, 2, 5, -1).movedim(-1, 2)
    plan = voxops.splat_plan(frustum, (6, 5, 4), keep_z=True)
    samples = voxops.furthest_point_sample(points, 60)
    centers = voxops.group_points(points.detach().mT, samples).mT
    balls, counts = voxops.ball_query(points, centers, 1.5, 40)
    distances, nearest = voxops.knn(points.detach(), centers, 3)
    weights = distances.round().to(features.dtype).requires_grad_()
    found = (
        voxops.points_in_boxes(points, boxes),
        voxops.points_in_boxes_mask(points, boxes),
        voxops.voxel_coords(points, *VOXELS),
        voxops.box_iou_bev(*boxes),
        voxops.box_iou3d(*boxes, aligned=True),
    )
    jobs = [
        ((voxops.group_points(features.mT, balls), samples, balls, counts, *found), [features]),
        (
            (voxops.interpolate_points(features.mT, nearest, weights), distances),
            [features, weights],
        ),
        ((voxops.lift_splat(depth, context, plan), *plan), [depth, context]),
        ((voxops.grid_sample3d(volume, grid, *sampling),), [volume, grid]),
        (voxops.adaptive_max_pool3d(volume, (4, 5, 7), True), [volume]),
        (voxops.adaptive_max_pool3d(volume, 1, True), [volume]),
        ((voxops.voxel_pool(coords, features, (6, 5, 4)),), [features]),
        (voxops.roipoint_pool3d(points, features, boxes, 24), [points, features]),
    ]
    results = []
    for outputs, leaves in jobs:
        steps = torch.arange(outputs[0].numel(), device=volume.device) % 17 - 8
        grad = steps.view(outputs[0].shape).to(volume.dtype) / 8
        results += [*(o.detach() for o in outputs), *torch.autograd.grad(outputs[0], leaves, grad)]
    return results


def to_device(tensors, device=DEVICE):
    return [tensor.to(device) for tensor in tensors]


def assert_close(actual, expected):
    """Indices are equal. Values differ by a rounding each, and by the order of float32 sums."""
    for a, e in zip(actual, expected, strict=True):
        tolerances = {}
        if e.is_floating_point():
            noise = 1e-13 if e.dtype == torch.float64 else 2e-5
            tolerances = {"rtol": torch.finfo(e.dtype).eps, "atol": noise * e.abs().max().item()}
        torch.testing.assert_close(a.cpu(), e.cpu(), **tolerances)


def assert_like_cpu(inputs, repeatable, function=train):
    with deterministic(repeatable):
        assert_close(function(*to_device(inputs)), function(*inputs))


@needs_gpu
def test_the_kernels_are_native():
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        train(*to_device(scene()))
        torch.cuda.synchronize()
    names = " ".join(event.name for event in profile.events())
    for kernel in (
        "sample_across_channels",
        "pool_windows",
        "add_runs",
        "find_points",
        "sum_lists",
    ):
        assert kernel in names


@each_way
@pytest.mark.parametrize(("dtype", "channels"), [(torch.float32, 3), (torch.float16, 21)])
def test_small_cases(dtype, channels, repeatable):
    assert_like_cpu(scene(dtype, channels, points=280), repeatable)


@each_way
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize(("channels", "channels_last"), [(1, False), (19, False), (40, True)])
def test_every_mode_agrees_with_the_cpu(dtype, channels, channels_last, repeatable):
    inputs = scene(dtype, channels, channels_last=channels_last)
    for sampling in SAMPLINGS:
        assert_like_cpu(inputs, repeatable, partial(train, sampling=sampling))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_deterministic_runs_repeat_their_bits(dtype):
    inputs = to_device(scene(dtype, points=70_000))
    with deterministic():
        first = train(*inputs)
        for _ in range(3):
            torch.testing.assert_close(train(*inputs), first, rtol=0, atol=0)


@pytest.mark.parametrize("points", [280, 70_000], ids=["small", "large"])
def test_results_that_the_data_sizes(points):
    def detect(scan, boxes):
        scores, labels = scan[: len(boxes), 3].round(), scan[: len(boxes), 2].int() % 2
        kept = voxops.nms_bev(boxes, scores, 0.3, labels=labels)
        return kept, *voxops.voxelize(scan, *VOXELS, 5, 90)

    scan = torch.cat(scene(points=points)[3:5], 2)[0]
    assert_like_cpu((scan, torch.rand(min(points, 3000), 7) * 5), False, detect)


def test_accelerate_and_the_drivingsdk_calls():
    def stock(volume, grid, coords, points, features, boxes):
        volume = volume.detach().requires_grad_()
        sampled = F.grid_sample(volume, grid.nan_to_num().clamp(-2, 2), align_corners=True)
        pooled = F.adaptive_max_pool3d(volume, 3)
        return sampled, pooled, *torch.autograd.grad(sampled.sum() + pooled.sum(), volume)

    def low_level(volume, grid, coords, points, features, boxes):
        output, memo = features.new_zeros(2, 5, 6, 16), torch.full_like(coords, -1)
        mx_driving._C.voxel_pooling_train(features, coords, output, memo, 2, 700, 16, 6, 5, 4)
        grad = mx_driving._C.voxel_pool_train_backward(output.movedim(3, 1), memo, 2, 700, 16, 5, 6)
        return output, memo, grad, *mx_driving.roipoint_pool3d(8, points, features, boxes)

    expected = stock(*scene())
    with voxops.accelerate(), deterministic():  # which ATen's own CUDA backwards refuse
        assert_close(stock(*to_device(scene())), expected)
    assert_like_cpu(scene(), False, low_level)


@needs_gpu
@each_way
def test_a_side_stream_without_synchronising(repeatable):
    inputs, stream = scene(), torch.cuda.Stream()
    real, placed = to_device(inputs), to_device(scene(seed=1))
    torch.cuda.synchronize()
    torch.cuda.set_sync_debug_mode("error")
    try:
        with torch.cuda.stream(stream), deterministic(repeatable):
            torch.cuda._sleep(200_000_000)  # a kernel on any other stream would see the old inputs
            for old, new in zip(placed, real, strict=True):
                old.copy_(new)
            results = train(*placed)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    stream.synchronize()
    assert_close(results, train(*inputs))


@needs_gpu
@each_way
def test_a_captured_graph_replays_on_new_inputs(repeatable):
    placed, graph = to_device(scene(seed=1)), torch.cuda.CUDAGraph()
    with deterministic(repeatable):
        train(*placed)
        torch.cuda.synchronize()
        with torch.cuda.graph(graph):
            results = train(*placed)
    for old, new in zip(placed, scene(), strict=True):
        old.copy_(new)
    graph.replay()
    assert_close(results, train(*scene()))


@needs_gpu
def test_offsets_beyond_32_bits():
    volume, *others = scene(torch.float16, channels=2)
    whole = torch.zeros(6, 2**29, dtype=torch.float16, device=DEVICE)
    far = whole[:, : volume[:, :, 0].numel()].view(6, 2, 2, 9, 37).movedim(0, 2).copy_(volume)
    assert_close(train(far, *to_device(others)), train(volume, *others))


@needs_gpu
def test_an_index_out_of_range_is_never_written_through():
    grad, memory = torch.ones(1, 1, 1, 1, 4, device=DEVICE), torch.zeros(24, device=DEVICE)
    indices, out = torch.tensor([8, -1, 10**12, 3], device=DEVICE), memory[8:16].view(1, 1, 2, 2, 2)
    voxops.adaptive_max_pool3d_backward(grad, out, indices.view(grad.shape), out=out)
    assert memory.nonzero().tolist() == [[11]]


@needs_gpu
def test_tensors_on_different_devices_are_refused():
    volume, grid, *_ = scene()
    for sample in (voxops.grid_sample3d, torch.ops.voxops.grid_sample3d):
        with pytest.raises(ValueError, match="grid must be on cuda:0 like the others, got cpu"):
            sample(volume.cuda(), grid, "bilinear", "zeros", False)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_a_device_that_is_not_the_current_one():
    assert_close(train(*to_device(scene(), "cuda:1")), train(*scene()))
    assert torch.cuda.current_device() == 0
