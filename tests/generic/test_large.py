"""More than 2^31 elements. Inputs are mostly untouched pages or repeats, so they cost no memory."""

import math
import mmap
from functools import partial

import pytest
import torch

import voxops
from records import each_record
from support import assert_same_bits, with_gradients
from voxops._records.sample import differentiate

HALF = torch.bfloat16


def untouched_zeros(*shape, dtype=HALF):
    pages = mmap.mmap(-1, math.prod(shape) * dtype.itemsize, flags=mmap.MAP_PRIVATE)
    return torch.frombuffer(pages, dtype=dtype).view(shape)


def spread_out(tensor, axis):
    """The same values, with the last slice along `axis` more than 2^31 elements from the first."""
    moved = tensor.movedim(axis, 0)
    rows = untouched_zeros(len(moved), 2**31 // (len(moved) - 1) + 64, dtype=tensor.dtype)
    return rows[:, : moved[0].numel()].view(moved.shape).copy_(moved).movedim(0, axis)


def assert_all_same(actual, expected):
    for a, b in zip(actual, expected, strict=True):
        assert_same_bits(a, b)


@pytest.mark.parametrize("axis", range(5))
@pytest.mark.parametrize("channels", [2, 9])
def test_volumes_with_far_offsets(axis, channels):
    volume, grad = torch.randn(2, 2, channels, 3, 4, 5, dtype=HALF)
    grid = torch.rand(2, 3, 4, 5, 3, dtype=HALF) * 2 - 1
    far_volume, far_grid, far_grad = (spread_out(t, axis) for t in (volume, grid, grad))
    assert_all_same(
        with_gradients(voxops.grid_sample3d, (far_volume, far_grid), far_grad),
        with_gradients(voxops.grid_sample3d, (volume, grid), grad),
    )
    pooled = voxops.adaptive_max_pool3d(volume, 2, True)
    assert_all_same(voxops.adaptive_max_pool3d(far_volume, 2, True), pooled)
    assert_same_bits(
        voxops.adaptive_max_pool3d_backward(pooled[0], volume, pooled[1], out=far_grad),
        voxops.adaptive_max_pool3d_backward(pooled[0], volume, pooled[1]),
    )


def test_a_map_beyond_two_to_the_31_elements():
    value, near = untouched_zeros(1, 2**25 + 6, 2, 32), torch.randn(1, 6, 2, 32, dtype=HALF)
    value[:, 2**25 :] = near
    samples = torch.rand(1, 5, 2, 1, 3, 2), torch.rand(1, 5, 2, 1, 3)

    def attend(value, start):
        function = partial(voxops.deformable_attention, value, [(2, 3)], starts=[start])
        return with_gradients(function, samples, near[:, :5].flatten(2))

    assert_all_same(attend(value, 2**25), attend(near, 0))


@pytest.mark.parametrize("axis", range(3))
def test_points_with_far_offsets(axis):
    points, features = torch.rand(2, 40, 3, dtype=HALF) * 3, torch.randn(2, 40, 9, dtype=HALF)
    boxes = torch.rand(2, 5, 7, dtype=HALF) * 3
    far = [spread_out(t, axis) for t in (points, features, boxes)]
    assert_all_same(
        voxops.roipoint_pool3d(*far, 8), voxops.roipoint_pool3d(points, features, boxes, 8)
    )
    assert_same_bits(
        voxops.voxel_pool(spread_out(points.int(), axis), far[1], (3, 3, 3)),
        voxops.voxel_pool(points.int(), features, (3, 3, 3)),
    )


@each_record
@pytest.mark.parametrize("axis", range(5))
def test_every_operator_with_far_offsets(record, axis):
    def far(tensor):
        if axis >= tensor.ndim or tensor.shape[axis] < 2:
            return tensor
        return spread_out(tensor.int() if tensor.dtype == torch.int64 else tensor, axis)

    sample = record.sample(HALF)
    results, gradients = differentiate(sample.bind(record.function), sample.map(far).leaves(), far)
    expected = sample.evaluate(record.function)
    assert_all_same(results + gradients, expected[0] + expected[1])


@pytest.mark.parametrize("axis", range(5))
def test_frustums_with_far_offsets(axis):
    coords = torch.randint(3, (2, 2, 3, 2, 4, 3), dtype=torch.int32)
    depth, context = torch.rand(2, 2, 3, 2, 4, dtype=HALF), torch.randn(2, 2, 9, 2, 4, dtype=HALF)

    def train(coords, depth, context, grad):
        plan = voxops.splat_plan(coords, (3, 3, 2), keep_z=True)
        return with_gradients(lambda *a: voxops.lift_splat(*a, plan), (depth, context), grad)

    inputs = coords, depth, context, torch.randn(2, 9, 2, 3, 3, dtype=HALF)
    assert_all_same(train(*(spread_out(t, axis) for t in inputs)), train(*inputs))


@pytest.mark.exhaustive
def test_one_channel_of_more_than_2_to_the_31_voxels():
    volume = untouched_zeros(1, 1, 1025, 1025, 2049)
    volume[..., -1, -1, -2:] = torch.tensor([4.0, 2.0])
    between = torch.tensor([1 - 1 / 2048, 1, 1]).view(1, 1, 1, 1, 3)
    assert voxops.grid_sample3d(volume, between, align_corners=True).item() == 3
    largest, index = voxops.adaptive_max_pool3d(volume, (2, 1, 1), True)
    assert largest.flatten().tolist() == [0, 4]
    assert index.flatten().tolist() == [0, volume.numel() - 2]


@pytest.mark.exhaustive
def test_an_output_of_more_than_2_to_the_31_elements():
    """This one does take 4 GiB."""
    size = (2049, 1024, 64)
    corner = torch.tensor([[size]]) - 1
    features = torch.arange(1, 17, dtype=HALF).view(1, 1, 16)
    pooled = voxops.voxel_pool(corner, features, size, keep_z=True)
    assert pooled.numel() > 2**31
    assert torch.equal(pooled[0, :, -1, -1, -1], features[0, 0])
    assert pooled[:, :, -1].count_nonzero() == 16
