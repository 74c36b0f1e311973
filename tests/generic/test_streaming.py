"""Outputs of more than 20 MiB are written past the caches, and must equal those made in parts."""

from functools import partial

import pytest
import torch

import support as s
import voxops

pytestmark = [s.each_isa, pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)]


@pytest.fixture(autouse=True)
def _outputs_start_as_nan():
    """Which also makes their pages resident, as reused memory's are."""
    torch.use_deterministic_algorithms(True)
    yield
    torch.use_deterministic_algorithms(False)


def assert_same_as_by_batch_element(function, *tensors):
    whole = function(*tensors)
    assert max(result.nbytes for result in whole) > 20 << 20
    parts = [function(*(t[b : b + 1] for t in tensors)) for b in range(len(tensors[0]))]
    for result, pieces in zip(whole, zip(*parts, strict=True), strict=True):
        assert torch.equal(result, torch.cat(pieces))


@pytest.mark.parametrize("layout", [torch.Tensor.contiguous, s.channels_last])
@pytest.mark.parametrize(
    "samples", [pytest.param((41, 51, 71), marks=pytest.mark.exhaustive), (1, 3, 7)]
)
def test_grid_sample3d(dtype, layout, samples):
    assert_same_as_by_batch_element(
        lambda volume, grid, grad: s.with_gradients(voxops.grid_sample3d, [volume, grid], grad),
        layout(torch.randn(4, 19, 41, 51, 71, dtype=dtype)),
        torch.rand(4, *samples, 3) * 2 - 1,
        torch.randn(4, 19, *samples, dtype=dtype),
    )


def test_grid_sample3d_through_a_large_repacked_block(dtype):
    volume, grid = torch.randn(1, 16, 70, 99, 101, dtype=dtype), torch.rand(1, 9, 70, 70, 3)
    s.assert_same_bits(
        voxops.grid_sample3d(volume, grid), voxops.grid_sample3d(s.channels_last(volume), grid)
    )


def test_adaptive_max_pool3d(dtype):
    pool = partial(voxops.adaptive_max_pool3d, output_size=5)
    assert_same_as_by_batch_element(
        lambda volume, grad: s.with_gradients(pool, [volume], grad),
        torch.randn(4, 19, 41, 51, 71, dtype=dtype),
        torch.randn(4, 19, 5, 5, 5, dtype=dtype),
    )


def test_voxel_pool(dtype):
    def pool(coords, features, grad):
        return s.with_gradients(lambda f: voxops.voxel_pool(coords, f, (3, 3, 1)), [features], grad)

    assert_same_as_by_batch_element(
        pool,
        torch.randint(4, (4, 35001, 3)) // torch.tensor([1, 1, 4]),
        torch.randn(4, 35001, 77, dtype=dtype),
        torch.randn(4, 77, 3, 3, dtype=dtype),
    )


def test_roipoint_pool3d(dtype):
    assert_same_as_by_batch_element(
        partial(voxops.roipoint_pool3d, num_samples=301),
        torch.rand(4, 3000, 3) * 4,
        torch.randn(4, 3000, 74, dtype=dtype),
        torch.rand(4, 120, 7) * 4,
    )
