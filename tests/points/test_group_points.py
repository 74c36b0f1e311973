from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import support as s
from voxops import group_points, reference


def by_indexing(features, indices):
    return torch.stack([cloud[:, own] for cloud, own in zip(features, indices, strict=True)])


@s.each_isa
@given(st.data(), s.seeds, s.floats, s.channel_counts, s.index_types, st.integers(1, 300))
def test_any_shape_and_strides(data, seed, dtype, channels, index_type, count):
    torch.manual_seed(seed)
    shape = data.draw(st.lists(st.integers(1, 19), max_size=2))
    features = s.sprinkled(torch.randn(2, channels, count), [*s.NON_FINITE, -0.0]).to(dtype)
    indices = torch.randint(count, (2, *shape), dtype=index_type)
    grad = torch.randn(2, channels, *shape).to(dtype)
    group = partial(group_points, indices=s.restrided(data, indices))
    output, sums = s.with_gradients(group, [s.restrided(data, features)], s.restrided(data, grad))
    assert output.is_contiguous()
    for oracle in (by_indexing, reference.group_points):
        exact, exact_sums = s.in_float64(partial(oracle, indices=indices), [features], grad)
        s.assert_same_bits(output.double(), exact)
        s.assert_rounded_once(sums, exact_sums, scale=grad.abs().sum().item() / channels)


def test_bits_do_not_depend_on_threads():
    group = partial(group_points, indices=torch.randint(500, (2, 300, 16)))
    inputs = [torch.randn(2, 40, 500)], torch.randn(2, 40, 300, 16)
    s.assert_independent_of_threads(partial(s.with_gradients, group, *inputs))


def test_second_derivatives():
    features = torch.randn(2, 3, 5, dtype=torch.float64, requires_grad=True)
    indices = torch.randint(5, (2, 4, 3))
    assert torch.autograd.gradgradcheck(group_points, (features, indices))


@s.each_isa
@pytest.mark.parametrize("sizes", [(0, 2, 2, 2), (2, 0, 2, 2), (2, 2, 0, 0), (2, 2, 2, 0)])
def test_empty_axes(sizes):
    batch, channels, _, outputs = sizes
    group = partial(group_points, indices=torch.zeros(batch, outputs).long())
    inputs = torch.ones(batch, channels, outputs), torch.ones(sizes[:3])
    results = s.with_gradients(group, inputs[1:], inputs[0])
    torch.testing.assert_close(results, [torch.zeros_like(t) for t in inputs])


@pytest.mark.parametrize(
    ("indices", "error", "message"),
    [
        ([[0, 4]], IndexError, r"indices must lie in \[0, 4\), got 4"),
        ([[-1]], IndexError, r"indices must lie in \[0, 4\), got -1"),
        ([[0.0]], TypeError, "indices must be int32 or int64, got float32"),
        ([[0], [0]], ValueError, r"indices must have shape \(B, ...\) with B = 1"),
    ],
)
def test_bad_arguments(indices, error, message):
    with pytest.raises(error, match=f"^group_points: {message}"):
        group_points(torch.ones(1, 2, 4), torch.tensor(indices))
