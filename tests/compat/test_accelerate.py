"""Stock PyTorch's calls on our kernels."""

import warnings

import pytest
import torch
import torch.nn.functional as F
from torch.autograd import forward_ad

import support as s
import voxops

aten = torch.ops.aten
VOLUME = torch.randn(2, 5, 4, 5, 6, generator=torch.Generator().manual_seed(0))
GRID = torch.rand(2, 3, 1, 4, 3, generator=torch.Generator().manual_seed(1)) * 2.4 - 1.2
GRAD = VOLUME[:, :, :3, :1, :4]
POOLED, INDICES = F.adaptive_max_pool3d(VOLUME, (3, 2, 4), True)
EMPTY = torch.empty(0)


def sample(volume, grid, mode="bilinear", padding="zeros"):
    return F.grid_sample(volume, grid, mode, padding, align_corners=False)


def trained(function, *inputs):
    return s.with_gradients(function, inputs, function(*inputs).detach().cos())


def tangent_of_pooling():
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(VOLUME, VOLUME.cos())
        return forward_ad.unpack_dual(F.adaptive_max_pool3d(dual, 2)).tangent


def outcome(call):
    """The tensors, or the type of the exception; then the kernels of ours that ran."""
    with torch.autograd.profiler.profile() as profile:
        try:
            result = call()
        except Exception as error:
            result = type(error)
    return result, {event.name for event in profile.function_events if "voxops" in event.name}


def compare_with_stock(call):
    expected, _ = outcome(call)
    with voxops.accelerate():
        actual, kernels = outcome(call)
    if isinstance(expected, type):
        assert actual is expected
    else:
        torch.testing.assert_close(actual, expected, check_stride=True)
    return kernels


TAKEN = {
    "sampling": lambda: trained(sample, VOLUME, GRID),
    "float64": lambda: trained(sample, VOLUME.double(), GRID.double()),
    "channels-last sampling": lambda: trained(sample, s.channels_last(VOLUME), GRID),
    "one channel, last": lambda: trained(sample, s.channels_last(VOLUME[:, :1]), GRID),
    "nearest": lambda: trained(lambda *a: sample(*a, "nearest", "reflection"), VOLUME, GRID),
    "a fixed grid": lambda: trained(lambda v: sample(v, GRID, padding="border"), VOLUME),
    "a fixed volume": lambda: trained(lambda g: sample(VOLUME, g), GRID),
    "an unasked gradient": lambda: aten.grid_sampler_3d_backward(
        GRAD, VOLUME, GRID, 0, 0, True, [True, False]
    ),
    "sampling out": lambda: aten.grid_sampler_3d.out(VOLUME, GRID, 0, 1, True, out=EMPTY.clone()),
    "sampling backward out": lambda: aten.grid_sampler_3d_backward.out(
        GRAD, VOLUME, GRID, 0, 0, True, [True, True], out0=EMPTY.clone(), out1=EMPTY.clone()
    ),
    "pooling": lambda: trained(torch.nn.AdaptiveMaxPool3d((3, None, 4)), VOLUME),
    "unbatched pooling": lambda: F.adaptive_max_pool3d(VOLUME[0].bfloat16(), 2, True),
    "channels-last pooling": lambda: F.adaptive_max_pool3d(s.channels_last(VOLUME), 2, True),
    "pooling out": lambda: aten.adaptive_max_pool3d.out(
        VOLUME, (3, 2, 4), out=EMPTY.clone(), indices=INDICES * 0
    ),
    "pooling backward out": lambda: aten.adaptive_max_pool3d_backward.grad_input(
        POOLED, VOLUME, INDICES, grad_input=VOLUME.clone()
    ),
    "pooling backward, resized": lambda: aten.adaptive_max_pool3d_backward.grad_input(
        POOLED, VOLUME, INDICES, grad_input=EMPTY.clone()
    ),
    "forward mode": tangent_of_pooling,
    "vmap": lambda: torch.vmap(sample, (0, None))(torch.stack([VOLUME, -VOLUME]), GRID),
}

EDGES = {
    "bicubic": lambda: aten.grid_sampler_3d(VOLUME, GRID, 2, 0, True),
    "an unknown padding": lambda: aten.grid_sampler_3d(VOLUME, GRID, 0, 7, True),
    "mixed types": lambda: sample(VOLUME.half(), GRID),
    "integers": lambda: sample(VOLUME.int(), GRID.int()),
    "two coordinates": lambda: sample(VOLUME, GRID[..., :2]),
    "unequal batches": lambda: sample(VOLUME, GRID[:1]),
    "no voxels": lambda: sample(VOLUME[:, :, :0], GRID),
    "no samples": lambda: trained(sample, VOLUME, GRID[:, :0]),
    "pooling integers": lambda: F.adaptive_max_pool3d(INDICES, 1),
    "pooling a matrix": lambda: aten.adaptive_max_pool3d(VOLUME[0, 0], (1, 1, 1)),
    "pooling no channels": lambda: F.adaptive_max_pool3d(VOLUME[:, :0], 1),
    "a negative size": lambda: F.adaptive_max_pool3d(VOLUME, -1),
    "int32 indices": lambda: aten.adaptive_max_pool3d_backward(POOLED, VOLUME, INDICES.int()),
    "out of the wrong type": lambda: aten.adaptive_max_pool3d_backward.grad_input(
        POOLED, VOLUME, INDICES, grad_input=VOLUME.double()
    ),
}


@pytest.mark.parametrize("name", TAKEN)
def test_our_kernels_give_what_stock_gives(name):
    assert compare_with_stock(TAKEN[name])


@pytest.mark.parametrize("name", EDGES)
def test_edge_cases_and_errors_stay_stock(name):
    compare_with_stock(EDGES[name])


def test_backwards_are_ours():
    assert "voxops::grid_sample3d_backward" in compare_with_stock(TAKEN["sampling"])
    assert "voxops::adaptive_max_pool3d_backward" in compare_with_stock(TAKEN["pooling"])


def test_an_index_that_would_crash_stock_raises():
    with voxops.accelerate(), pytest.raises(IndexError):
        aten.adaptive_max_pool3d_backward(POOLED, VOLUME, INDICES + 10**12)


def test_the_last_handle_restores_stock_without_a_warning():
    def active():
        return bool(outcome(TAKEN["pooling"])[1])

    assert not active()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        first, second = voxops.accelerate(), voxops.accelerate()
    first.remove()
    first.remove()
    assert active()
    second.remove()
    assert not active()
