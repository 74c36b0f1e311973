"""How the CUDA kernels behave. `./dev gpu` runs this; in its rehearsal the device is the CPU.

The most telling tests come first, as a run may be cut short.
"""

import math
import os
from functools import partial

import pytest
import torch
import torch.nn.functional as F

import voxops
from voxops._records import Sample, all_records
from voxops._selftest.comparison import (
    FLOATS,
    Case,
    assert_close,
    assert_like_cpu,
    channels_last,
    deterministic,
)
from voxops.compat import mx_driving

DEVICE = os.environ.get("VOXOPS_TEST_DEVICE", "cuda")
RECORDS = {record.name: record for record in all_records()}
BOTH_WAYS = False, True  # of deterministic mode


def each_of(records):
    return pytest.mark.parametrize("record", records, ids=lambda record: record.name)


each_record = each_of(all_records())
# The others wait for the GPU, to learn the size of their results.
each_asynchronous = each_of([record for record in all_records() if not record.sized_by_data])
each_float = pytest.mark.parametrize("dtype", FLOATS, ids=str)
each_way = pytest.mark.parametrize("repeatable", [False, True])
needs_gpu = pytest.mark.skipif(DEVICE != "cuda", reason="needs a GPU")


def draw(record, *traits, **more):
    return Case(*traits, **more).draw(record)


def our_kernels_in(job):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        job()
        torch.cuda.synchronize()
    on_gpu = (e for e in profile.events() if e.device_type == torch.autograd.DeviceType.CUDA)
    return [event.name for event in on_gpu if "voxops" in event.name]


@each_record
@each_way
@pytest.mark.parametrize(("dtype", "channels"), [(torch.float32, 3), (torch.float16, 21)])
def test_small_cases(record, dtype, channels, repeatable):
    assert_like_cpu(record, draw(record, dtype, channels), DEVICE, [repeatable])


@pytest.mark.parametrize("channels", [1, 16])
@pytest.mark.parametrize("side", [6, 40], ids=["small", "large"])
def test_smooth_grids(side, channels):
    """The record's grid is rough, and the kernels tell the two apart."""
    torch.manual_seed(0)
    volume, motion = (
        torch.randn(2, channels, 5, side, 37),
        torch.eye(3, 4) + torch.randn(2, 3, 4) / 20,
    )
    grid = F.affine_grid(motion, volume.shape, align_corners=False)
    sample = Sample({"input": volume, "grid": grid}, ("input", "grid"))
    assert_like_cpu(RECORDS["grid_sample3d"], sample, DEVICE, BOTH_WAYS)


@pytest.mark.parametrize("points", [3000, 100_000], ids=["small", "large"])
def test_a_crowded_cell(points):
    record = RECORDS["voxel_pool"]
    sample = record.sample(sizes={"points": points, "channels": 19})
    sample.arguments["coords"][:, 0] = 1
    sample.arguments["features"].round_()  # so that the sums are exact in any order
    assert_like_cpu(record, sample, DEVICE, BOTH_WAYS)


@needs_gpu
@each_record
def test_the_kernels_are_native(record):
    sample = draw(record).to(DEVICE)
    forward = our_kernels_in(partial(record.function, **sample.arguments))
    assert forward
    if record.differentiable:
        assert len(our_kernels_in(partial(sample.evaluate, record.function))) > len(forward)


@needs_gpu
def test_many_channels_are_sampled_in_packs():
    volume, grid, *_ = (tensor.to(DEVICE) for tensor in scene())
    kernels = our_kernels_in(partial(voxops.grid_sample3d, channels_last(volume), grid))
    assert any("sample_across_channels" in name for name in kernels)


@each_record
@each_float
def test_every_variant_agrees_with_the_cpu(record, dtype):
    for variant in ({}, *record.variants):
        for channels, last in ((1, False), (19, False), (40, True)):
            sample = draw(record, dtype, channels, channels_last=last, variant=variant)
            assert_like_cpu(record, sample, DEVICE, BOTH_WAYS)


@each_record
def test_large_cases(record):
    """In the types and layouts that `python -m voxops check` leaves out."""
    for dtype, channels, last in ((torch.float32, 40, True), (torch.bfloat16, 19, False)):
        sample = draw(record, dtype, channels, channels_last=last, large=True)
        assert_like_cpu(record, sample, DEVICE, BOTH_WAYS)


@each_record
@each_float
def test_deterministic_runs_repeat_their_bits(record, dtype):
    run = partial(draw(record, dtype, large=True).to(DEVICE).evaluate, record.function)
    with deterministic():
        first = run()
        for _ in range(3):
            torch.testing.assert_close(run(), first, rtol=0, atol=0, equal_nan=True)


def scene():
    """volume, grid, coords, points, features, boxes."""
    torch.manual_seed(0)
    volume = (torch.randn(2, 16, 6, 9, 37) * 4).round()  # with ties
    grid = torch.rand(2, 1, 7, 100, 3) * 2.6 - 1.3
    grid[0, 0, 0, :3, 0] = torch.tensor([math.nan, math.inf, 1e30])
    xyz = torch.rand(2, 700, 3) * 8 - 1
    return volume, grid, xyz.floor().int(), xyz, torch.randn(2, 700, 16), torch.rand(2, 9, 7) * 5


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

    expected, placed = stock(*scene()), [tensor.to(DEVICE) for tensor in scene()]
    with voxops.accelerate(cuda=True), deterministic():  # which ATen's own CUDA backwards refuse
        assert_close(stock(*placed), expected)
    assert_close(low_level(*placed), low_level(*scene()))


@needs_gpu
@each_asynchronous
@each_way
def test_a_side_stream_without_synchronising(record, repeatable):
    sample, stream = draw(record), torch.cuda.Stream()
    real, placed = sample.to(DEVICE), draw(record, seed=1).to(DEVICE)
    torch.cuda.synchronize()
    torch.cuda.set_sync_debug_mode("error")
    try:
        with torch.cuda.stream(stream), deterministic(repeatable):
            torch.cuda._sleep(200_000_000)  # a kernel on any other stream would see the old inputs
            for old, new in zip(placed.tensors, real.tensors, strict=True):
                old.copy_(new)
            results = placed.evaluate(record.function)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    stream.synchronize()
    assert_close(results, sample.evaluate(record.function))


@needs_gpu
@each_asynchronous
@each_way
def test_a_captured_graph_replays_on_new_inputs(record, repeatable):
    sample, placed, graph = draw(record), draw(record, seed=1).to(DEVICE), torch.cuda.CUDAGraph()
    with deterministic(repeatable):
        placed.evaluate(record.function)
        torch.cuda.synchronize()
        with torch.cuda.graph(graph):
            results = placed.evaluate(record.function)
    for old, new in zip(placed.tensors, sample.tensors, strict=True):
        old.copy_(new)
    graph.replay()
    assert_close(results, sample.evaluate(record.function))


@needs_gpu
@each_record
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_offsets_beyond_32_bits(record, axis):
    def far(tensor):
        """A half tensor, with its last slice along the axis more than 2^31 elements in."""
        if tensor.dtype != torch.float16 or tensor.ndim <= axis or tensor.shape[axis] < 2:
            return tensor
        strides = list(tensor.stride())
        strides[axis] = 2**31 // (tensor.shape[axis] - 1) + tensor.numel()
        return tensor.new_empty_strided(tensor.shape, strides).copy_(tensor)

    sample = record.sample(torch.float16, edge_cases=True)
    actual = sample.to(DEVICE).map(far).evaluate(record.function)
    assert_close(actual, sample.evaluate(record.function))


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
@each_record
def test_a_device_that_is_not_the_current_one(record):
    sample = draw(record)
    assert_close(sample.to("cuda:1").evaluate(record.function), sample.evaluate(record.function))
    assert torch.cuda.current_device() == 0
