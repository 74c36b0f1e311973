from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import support as s
from grids import by_index_put, coords_around
from voxops import reference, voxel_pool


def test_a_small_example():
    coords = torch.tensor([[[2, 0, 0], [2, 0, 1], [0, 1, 1], [3, 0, 0], [0, 0, 2], [0, -1, 0]]])
    features = torch.tensor([1.0, 2, 4, 8, 16, 32]).view(1, 6, 1)
    assert voxel_pool(coords, features, (3, 2, 2)).tolist() == [[[[0, 0, 3], [4, 0, 0]]]]
    volume = voxel_pool(coords, features, torch.tensor([3, 2, 2]), keep_z=True)
    assert volume.tolist() == [[[[[0, 0, 1], [0, 0, 0]], [[0, 0, 2], [4, 0, 0]]]]]


@s.each_isa
@given(st.data(), s.seeds, s.floats, s.channel_counts, s.index_types, st.booleans())
def test_any_shape_and_strides(data, seed, dtype, channels, index_type, keep_z):
    torch.manual_seed(seed)
    size = data.draw(st.tuples(st.integers(1, 40), st.integers(1, 9), st.integers(1, 4)))
    shape = (
        data.draw(st.integers(1, 3)),
        *data.draw(st.lists(st.integers(1, 9), min_size=1, max_size=3)),
    )
    limits = torch.iinfo(index_type)
    coords = coords_around(size, *shape).to(index_type)
    coords[torch.rand(coords.shape) < 0.02] = data.draw(
        st.sampled_from([limits.min, limits.max, limits.max // 2 + 1])
    )
    features = s.sprinkled(torch.randn(*shape, channels), s.NON_FINITE, 0.01).to(dtype)
    grad = torch.randn(shape[0], channels, *(size if keep_z else size[:2])[::-1]).to(dtype)

    pool = partial(voxel_pool, s.restrided(data, coords), grid_size=size, keep_z=keep_z)
    output, grad_features = s.with_gradients(
        pool, [s.restrided(data, features)], s.restrided(data, grad)
    )
    assert output.movedim(1, -1).is_contiguous()
    s.assert_same_bits(output, voxel_pool(coords, features, size, keep_z=keep_z))
    for oracle in (partial(by_index_put, size=size), partial(reference.voxel_pool, grid_size=size)):
        exact, exact_grad = s.in_float64(partial(oracle, coords, keep_z=keep_z), [features], grad)
        s.assert_rounded_once(output, exact)
        assert torch.equal(grad_features.double(), exact_grad)


@s.each_isa
@pytest.mark.parametrize("size", [(3, 2, 1), (130, 70, 5)])
def test_bits_do_not_depend_on_threads(size):
    coords, features = coords_around(size, 2, 30000), torch.randn(2, 30000, 21)
    pool = partial(voxel_pool, coords, grid_size=size, keep_z=True)
    s.assert_independent_of_threads(
        partial(s.with_gradients, pool, [features], torch.randn(2, 21, *size[::-1]))
    )
    s.assert_rounded_once(
        pool(features), by_index_put(coords, features.double(), size, True), noise=32
    )


@s.each_isa
@s.each_half
def test_half_types_accumulate_in_float32(dtype):
    output = voxel_pool(
        torch.zeros(1, 4096, 3).int(), torch.ones(1, 4096, 19, dtype=dtype), (1, 1, 1)
    )
    assert output.dtype == dtype
    assert (output == 4096).all()


@pytest.mark.parametrize("keep_z", [False, True])
def test_first_and_second_derivatives(keep_z):
    pool = partial(voxel_pool, coords_around((3, 2, 2), 2, 20), grid_size=(3, 2, 2), keep_z=keep_z)
    features = torch.randn(2, 20, 2, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(pool, features)
    assert torch.autograd.gradgradcheck(pool, features)


@pytest.mark.parametrize("middle", [(), (6,), (1, 2, 1, 1, 3, 1, 1, 2)])
def test_any_number_of_point_axes(middle):
    coords, features = coords_around((2, 2, 1), 9, *middle), torch.randn(9, *middle, 4)
    expected = by_index_put(coords.view(9, -1, 3), features.view(9, -1, 4), (2, 2, 1), False)
    torch.testing.assert_close(voxel_pool(coords, features, (2, 2, 1)), expected)
    torch.testing.assert_close(voxel_pool(coords, features.view(9, -1, 4), (2, 2, 1)), expected)


@pytest.mark.parametrize("empty", range(6))
def test_empty_axes(empty):
    batch, points, channels, x, y, z = (0 if axis == empty else 2 for axis in range(6))
    pool = partial(voxel_pool, torch.zeros(batch, points, 3).long(), grid_size=(x, y, z))
    features, grad = torch.ones(batch, points, channels), torch.ones(batch, channels, y, x)
    for result, like in zip(
        s.with_gradients(pool, [features], grad), (grad, features), strict=True
    ):
        assert torch.equal(result, torch.zeros_like(like))


def test_the_output_can_be_changed_in_place():
    features = torch.ones(1, 1, 2, requires_grad=True)
    voxel_pool(torch.zeros(1, 1, 3).int(), features, (2, 2, 1)).mul_(3).sum().backward()
    assert features.grad.tolist() == [[[3, 3]]]


def test_autocast_keeps_the_type():
    with torch.autocast("cpu"):
        for dtype in s.FLOATS:
            assert (
                voxel_pool(
                    torch.zeros(1, 1, 3).int(), torch.ones(1, 1, 2, dtype=dtype), (1, 1, 1)
                ).dtype
                == dtype
            )


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"coords": torch.zeros(1, 5, 3)}, TypeError, "coords must be int32 or int64, got float32"),
        ({"coords": torch.zeros(1, 5, 4).int()}, ValueError, r"coords must .*, got \(1, 5, 4\)"),
        (
            {"features": torch.ones(1, 6, 2)},
            ValueError,
            r"features must .* points = 5, got \(1, 6, 2\)",
        ),
        ({"features": torch.ones(1, 5, 2).int()}, TypeError, "features must be .*, got int32"),
        ({"grid_size": (2, 2)}, ValueError, r"grid_size must have three sizes, got \(2, 2\)"),
        ({"grid_size": 2}, TypeError, "grid_size must be a sequence of three sizes, got 2"),
        ({"grid_size": (2, -2, 2)}, ValueError, "grid_size must not be negative, got -2"),
        ({"grid_size": torch.ones(3)}, TypeError, "grid_size must be an integer, got 1.0"),
    ],
)
def test_bad_arguments(change, error, message):
    good = {
        "coords": torch.zeros(1, 5, 3).int(),
        "features": torch.ones(1, 5, 2),
        "grid_size": (2, 2, 2),
    }
    with pytest.raises(error, match=f"^voxel_pool: {message}"):
        voxel_pool(**{**good, **change})
