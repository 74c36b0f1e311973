from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import support as s
from voxops import interpolate_points, reference


def by_matrix(features, indices, weights):
    blend = weights.new_zeros(*weights.shape[:2], features.shape[2])
    return features @ blend.scatter_add(2, indices.long(), weights).mT


def with_indices(function, indices):
    return lambda features, weights: function(features, indices, weights)


@s.each_isa
@given(st.data(), s.seeds, s.floats, s.channel_counts, s.index_types, st.sampled_from([1, 3, 20]))
def test_any_shape_and_strides(data, seed, dtype, channels, index_type, k):
    torch.manual_seed(seed)
    count, outputs = data.draw(st.tuples(st.integers(1, 40), st.integers(1, 300)))
    indices = torch.randint(count, (2, outputs, k), dtype=index_type)
    weight_type = data.draw(st.sampled_from([dtype, torch.promote_types(dtype, torch.float32)]))
    factors = torch.randn(2, channels, count).to(dtype), torch.randn(indices.shape).to(weight_type)
    grad = torch.randn(2, channels, outputs).to(dtype)
    blend = with_indices(interpolate_points, s.restrided(data, indices))
    results = s.with_gradients(
        blend, [s.restrided(data, t) for t in factors], s.restrided(data, grad)
    )
    assert [r.dtype for r in results] == [dtype, dtype, weight_type]

    oracle = with_indices(by_matrix, indices)
    scales = s.in_float64(oracle, [t.abs() for t in factors], grad.abs())
    exact = s.in_float64(oracle, factors, grad)
    for result, value, scale in zip(results, exact, scales, strict=True):
        s.assert_rounded_once(result, value, scale=scale.max().item())
    specified = s.in_float64(with_indices(reference.interpolate_points, indices), factors, grad)
    torch.testing.assert_close(specified, exact)


def test_bits_do_not_depend_on_threads():
    blend = with_indices(interpolate_points, torch.randint(500, (2, 3000, 3)))
    inputs = [torch.randn(2, 40, 500), torch.rand(2, 3000, 3)], torch.randn(2, 40, 3000)
    s.assert_independent_of_threads(partial(s.with_gradients, blend, *inputs))


@pytest.mark.parametrize("wanted", [(True, True), (True, False), (False, True)])
def test_second_derivatives(wanted):
    features, weights = (
        t.requires_grad_(on)
        for t, on in zip(map(torch.Tensor.double, torch.randn(2, 2, 4, 3)), wanted, strict=True)
    )
    inputs = features, torch.randint(3, (2, 4, 3)), weights
    assert torch.autograd.gradgradcheck(interpolate_points, inputs)


@s.each_isa
@pytest.mark.parametrize("empty", range(4))
def test_empty_axes(empty):
    batch, channels, outputs, k = (0 if axis == empty else 2 for axis in range(4))
    shapes = (batch, channels, outputs), (batch, channels, 2), (batch, outputs, k)
    grad, *factors = map(torch.ones, shapes)
    results = s.with_gradients(with_indices(interpolate_points, factors[1].long()), factors, grad)
    torch.testing.assert_close(results, [torch.zeros(shape) for shape in shapes])


def test_half_weights_beside_float32_features():
    features, indices = torch.randn(2, 5, 9), torch.randint(9, (2, 7, 3))
    weights = torch.rand(2, 7, 3).bfloat16()
    expected = reference.interpolate_points(features, indices, weights.float())
    torch.testing.assert_close(interpolate_points(features, indices, weights), expected)


def test_bad_arguments():
    features, indices = torch.ones(1, 2, 4), torch.tensor([[[0, 4]]])
    with pytest.raises(IndexError, match=r"^interpolate_points: indices must .*4\), got 4"):
        interpolate_points(features, indices, torch.ones(1, 1, 2))
    with pytest.raises(ValueError, match=r"weights must have shape \(1, 1, 2\), got \(1, 2\)"):
        interpolate_points(features, indices, torch.ones(1, 2))
