import math
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

import support as s
import voxops
from voxops import adaptive_max_pool3d, adaptive_max_pool3d_backward, reference


def tied(*shape):
    """Few distinct values, with both zeros among them."""
    return (
        torch.randint(-3, 1, shape)
        * (torch.randint(2, shape) * 0.5 + 0.5)
        * s.sprinkled(torch.ones(shape), [-0.0], 0.1)
    )


def assert_matches_stock(volume, size):
    values, indices = adaptive_max_pool3d(volume, size, return_indices=True)
    exact, exact_indices = F.adaptive_max_pool3d(volume.double().contiguous(), size, True)
    s.assert_same_bits(values, exact.to(volume.dtype))
    torch.testing.assert_close(indices, exact_indices)
    assert values.is_contiguous()
    assert indices.is_contiguous()


@s.each_isa
@s.each_float
@pytest.mark.parametrize("layout", [torch.Tensor.contiguous, s.channels_last])
@pytest.mark.parametrize(
    ("shape", "size"),
    [
        ((2, 3, 8, 12, 160), (4, 3, 140)),
        ((2, 70, 7, 9, 37), (3, 4, 5)),
        ((2, 19, 6, 11, 13), (1, 1, 1)),
        ((1, 5, 5, 23, 14), (2, 2, 1)),
        ((1, 2, 3, 4, 211), (2, 3, 2)),
        ((1, 9, 2, 3, 4), (5, 7, 9)),
        ((1, 2, 1, 1, 5000), (1, 1, 1)),
    ],
)
def test_values_and_indices_match_stock(dtype, layout, shape, size):
    for volume in (
        torch.randn(shape),
        tied(*shape),
        s.sprinkled(tied(*shape), s.NON_FINITE, 0.02),
        torch.full(shape, -math.inf),
        torch.full(shape, math.nan),
    ):
        assert_matches_stock(layout(volume.to(dtype)), size)


@s.each_isa
@given(st.data(), s.seeds, s.floats, s.channel_counts, s.index_types)
def test_any_shape_and_strides(data, seed, dtype, channels, index_type):
    torch.manual_seed(seed)
    shape = data.draw(st.tuples(st.integers(1, 6), st.integers(1, 9), st.integers(1, 80)))
    size = data.draw(st.tuples(st.integers(1, 7), st.integers(1, 7), st.integers(1, 20)))
    batch = data.draw(st.sampled_from([(), (1,), (3,)]))
    volume = s.sprinkled(tied(*batch, channels, *shape), s.NON_FINITE, 0.01).to(dtype)
    assert_matches_stock(s.restrided(data, volume), size)

    _, indices = F.adaptive_max_pool3d(volume.double(), size, True)
    grad = torch.randn(indices.shape).to(dtype)
    exact = torch.ops.aten.adaptive_max_pool3d_backward(grad.double(), volume.double(), indices)
    out = s.restrided(data, torch.full_like(volume, math.nan))
    moved = s.restrided(data, grad), volume, s.restrided(data, indices.to(index_type))
    assert adaptive_max_pool3d_backward(*moved, out=out) is out
    s.assert_rounded_once(out, exact)
    s.assert_same_bits(adaptive_max_pool3d_backward(grad, volume, indices), out)


@s.each_float
def test_reference_agrees(dtype):
    volume, grad = tied(2, 3, 5, 6, 7).to(dtype), torch.randn(2, 3, 4, 6, 9).to(dtype)
    results = [
        s.with_gradients(
            partial(module.adaptive_max_pool3d, output_size=(4, None, 9)), [volume], grad
        )
        for module in (voxops, reference)
    ]
    torch.testing.assert_close(*results, rtol=0, atol=0)
    _, indices = reference.adaptive_max_pool3d(volume, (4, None, 9), True)
    s.assert_same_bits(reference.adaptive_max_pool3d_backward(grad, volume, indices), results[0][1])


@s.each_isa
@s.each_float
def test_bits_do_not_depend_on_threads(dtype):
    volume, grad = tied(1, 2, 50, 60, 70).to(dtype), torch.randn(1, 2, 31, 32, 33).to(dtype)
    unordered = torch.randint(50 * 60 * 70, grad.shape)
    s.assert_independent_of_threads(
        lambda: (
            *adaptive_max_pool3d(volume, (31, 32, 33), True),
            adaptive_max_pool3d_backward(grad, volume, unordered),
        )
    )
    exact = torch.ops.aten.adaptive_max_pool3d_backward(grad.double(), volume.double(), unordered)
    s.assert_rounded_once(adaptive_max_pool3d_backward(grad, volume, unordered), exact)


def test_first_and_second_derivatives():
    volume = torch.randn(1, 2, 3, 4, 5, dtype=torch.float64, requires_grad=True)
    pool = partial(adaptive_max_pool3d, output_size=(2, 3, 3))
    assert torch.autograd.gradcheck(pool, volume)
    assert torch.autograd.gradgradcheck(pool, volume)


@s.each_half
def test_half_types_accumulate_in_float32(dtype):
    voxel = torch.ones(1, 1, 1, 1, 1, dtype=dtype, requires_grad=True)
    adaptive_max_pool3d(voxel, 16).sum().backward()
    assert voxel.grad.item() == 4096


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        (2, (2, 2, 2)),
        ([None, 2, None], (4, 2, 6)),
        (torch.Size([1, 0, 3]), (1, 0, 3)),
        (torch.tensor([1, 2, 3]), (1, 2, 3)),
    ],
)
def test_ways_to_give_the_size(size, expected):
    assert adaptive_max_pool3d(torch.ones(3, 4, 5, 6), size).shape == (3, *expected)


@pytest.mark.parametrize(
    ("shape", "size"),
    [((0, 2, 3, 3, 3), 2), ((2, 0, 3, 3, 3), 2), ((2, 3, 3, 3), 0), ((2, 0, 3, 3), 0)],
)
def test_empty_axes(shape, size):
    grad = torch.ones(*shape[:-3], size, size, size)
    output, grad_volume = s.with_gradients(
        partial(adaptive_max_pool3d, output_size=size), [torch.ones(shape)], grad
    )
    assert output.shape == grad.shape
    assert torch.equal(grad_volume, torch.zeros(shape))


@pytest.mark.parametrize("index", [8, -1, 10**12])
@pytest.mark.parametrize("out_shape", [(1, 2, 2, 2, 2), (3,)])
def test_an_index_out_of_range_leaves_out_untouched(index, out_shape):
    out, indices = torch.full(out_shape, 7.0), torch.tensor([index, 0]).view(1, 2, 1, 1, 1)
    with pytest.raises(
        IndexError,
        match=rf"^adaptive_max_pool3d_backward: indices must lie in \[0, 8\), got {index}$",
    ):
        adaptive_max_pool3d_backward(
            torch.ones(1, 2, 1, 1, 1), torch.ones(1, 2, 2, 2, 2), indices, out=out
        )
    assert torch.equal(out, torch.full(out_shape, 7.0))


def test_an_index_error_crosses_threads():
    volume = torch.ones(1, 4, 40, 40, 40)
    indices = torch.zeros(volume.shape, dtype=torch.int64)
    indices[0, -1, -1, -1, -1] = 64000
    with pytest.raises(IndexError, match="got 64000"):
        adaptive_max_pool3d_backward(volume, volume, indices)


def test_out_may_be_resized_channels_last_or_the_gradient_itself():
    volume, grad = torch.randn(2, 3, 4, 4, 4), torch.randn(2, 3, 4, 4, 4)
    indices = torch.randint(64, grad.shape)
    expected = torch.ops.aten.adaptive_max_pool3d_backward(grad, volume, indices)
    for out in (torch.empty(0), s.channels_last(torch.ones_like(volume)), grad):
        version = out._version
        adaptive_max_pool3d_backward(grad, volume, s.channels_last(indices), out=out)
        torch.testing.assert_close(out, expected)
        assert out._version > version


def test_out_may_overlap_the_indices_but_not_itself():
    grad, memory = torch.ones(1, 1, 2, 2, 2), torch.zeros(9, dtype=torch.int32)
    indices, out = memory[:8].view(grad.shape), memory[1:].view(torch.float32).view(grad.shape)
    adaptive_max_pool3d_backward(grad, grad, indices, out=out)
    assert out.flatten().tolist() == [8] + [0] * 7
    folded = torch.zeros(4).as_strided(grad.shape, [1] * 5)
    with pytest.raises(ValueError, match="not overlap itself"):
        adaptive_max_pool3d_backward(grad, grad, indices * 0, out=folded)


def test_autocast_gives_float32():
    with torch.autocast("cpu"):
        assert adaptive_max_pool3d(torch.ones(1, 2, 2, 2).bfloat16(), 1).dtype == torch.float32


def test_out_in_inference_mode():
    with torch.inference_mode():
        grad, out = torch.randn(2, 3, 2, 4, 3), torch.empty(2, 3, 3, 4, 7)
        adaptive_max_pool3d_backward(grad, out, torch.zeros(grad.shape).long(), out=out)
    torch.testing.assert_close(out[..., 0, 0, 0], grad.sum((2, 3, 4)))


@pytest.mark.parametrize(
    ("volume", "size", "error", "message"),
    [
        (torch.ones(2, 2, 2), 1, ValueError, r"input must have shape .*, got \(2, 2, 2\)"),
        (torch.ones(1, 2, 2, 2).long(), 1, TypeError, "input must be .*, got int64"),
        (torch.ones(1, 2, 0, 2), 1, ValueError, "input must have D, H and W of at least 1"),
        (
            torch.ones(1, 2, 2, 2),
            (1, 1),
            ValueError,
            r"output_size must have three sizes, got \(1, 1\)",
        ),
        (
            torch.ones(1, 2, 2, 2),
            (1, -1, 1),
            ValueError,
            "output_size must not be negative, got -1",
        ),
        (torch.ones(1, 2, 2, 2), 1.5, TypeError, "output_size must be an integer, got 1.5"),
    ],
)
def test_bad_arguments(volume, size, error, message):
    with pytest.raises(error, match=f"^adaptive_max_pool3d: {message}"):
        adaptive_max_pool3d(volume, size)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (
            {"grad_output": torch.ones(3, 1, 1, 1)},
            ValueError,
            r"grad_output must have shape \(2, Do",
        ),
        ({"grad_output": torch.ones(2, 1, 1, 1).int()}, TypeError, "grad_output must be .*int32"),
        ({"indices": torch.zeros(2, 1, 1, 2).long()}, ValueError, "indices must have shape"),
        ({"indices": torch.zeros(2, 1, 1, 1)}, TypeError, "indices must be int32 or int64"),
        ({"out": torch.ones(2, 2, 2, 2).double()}, TypeError, "out must be float32, got float64"),
        ({"out": torch.ones(1).expand(2, 2, 2, 2)}, ValueError, "out must not overlap itself"),
        ({"out": torch.ones(2, 2, 2, 2, requires_grad=True)}, ValueError, "out must"),
    ],
)
def test_bad_backward_arguments(change, error, message):
    good = {
        "grad_output": torch.ones(2, 1, 1, 1),
        "input": torch.ones(2, 2, 2, 2),
        "indices": torch.zeros(2, 1, 1, 1).long(),
    }
    with pytest.raises(error, match=f"^adaptive_max_pool3d_backward: {message}"):
        adaptive_max_pool3d_backward(**{**good, **change})
