import math
from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import cKDTree

import clouds
import support as s
from voxops import knn, reference


def test_a_small_example():
    points = torch.tensor([[[3.0, 4, 0], [0, 0, 1], [math.nan, 0, 0], [0, -1, 0]]])
    distances, indices = knn(points, torch.zeros(1, 1, 3), 5)
    assert distances.tolist() == [[[1, 1, 5, math.inf, math.inf]]]
    assert (indices.tolist(), indices.dtype) == ([[[1, 3, 0, 0, 0]]], torch.int64)


@s.each_isa
@given(st.data(), s.seeds, s.floats, clouds.kinds, clouds.sizes, clouds.search_counts)
def test_equals_brute_force(data, seed, dtype, kind, count, asked):
    torch.manual_seed(seed)
    points, k = clouds.cloud(kind, 2, count), data.draw(st.sampled_from([1, 3, 32, 33, 200]))
    inputs = points.to(dtype), clouds.near(points, asked).to(dtype)
    distances, indices = knn(*(s.restrided(data, t) for t in inputs), k)
    expected = reference.knn(*inputs, k)
    assert torch.equal(indices, expected[1])
    # PyTorch's square root is not always the nearest.
    torch.testing.assert_close(distances, expected[0], rtol=torch.finfo(dtype).eps, atol=0)


@s.each_isa
def test_equals_scipy_in_a_deep_tree():
    points, queries = torch.randn(1, 70_000, 3).double(), torch.randn(1, 9001, 3).double()
    expected = cKDTree(points[0].numpy()).query(queries[0].numpy(), 4)
    torch.testing.assert_close(knn(points, queries, 4), [torch.tensor(e)[None] for e in expected])
    s.assert_independent_of_threads(partial(knn, points, queries, 4))


def test_an_outlier_or_a_nan_changes_no_other_result():
    points = torch.randn(1, 3000, 3)
    strays = torch.cat([points, torch.tensor([[[1e30, 0, 0], [math.nan, 0, 0]]])], 1)
    clouds.assert_all_same([t[:, :3000] for t in knn(strays, strays, 5)], knn(points, points, 5))


def test_identical_points_give_the_first():
    same = torch.ones(1, 200_000, 3)
    assert (knn(same, same, 3)[1] == torch.arange(3)).all()


def test_first_and_second_derivatives():
    inputs = [torch.randn(2, n, 3, dtype=torch.float64, requires_grad=True) for n in (6, 4)]
    assert torch.autograd.gradcheck(lambda *a: knn(*a, 3)[0], inputs)
    assert torch.autograd.gradgradcheck(lambda *a: knn(*a, 3)[0], inputs)


def test_distances_of_zero_and_inf_give_no_gradient():
    points, query = torch.tensor([[[math.nan] * 3, [0, 0, 0], [0, 2, 0]]]), torch.zeros(1, 1, 3)
    _, *grads = s.with_gradients(lambda *a: knn(*a, 4)[0], [points, query], torch.ones(1, 1, 4))
    assert [g.tolist() for g in grads] == [[[[0, 0, 0], [0, 0, 0], [0, 1, 0]]], [[[0, -1, 0]]]]


@s.each_isa
@pytest.mark.parametrize("empty", range(4))
def test_empty_axes(empty):
    batch, count, asked, k = (0 if axis == empty else 2 for axis in range(4))
    inputs = torch.ones(batch, count, 3), torch.ones(batch, asked, 3)
    torch.testing.assert_close(knn(*inputs, k), reference.knn(*inputs, k))
    grads = s.with_gradients(lambda *a: knn(*a, k)[0], inputs, torch.ones(batch, asked, k))[1:]
    torch.testing.assert_close(grads, [torch.zeros_like(t) for t in inputs])


@pytest.mark.parametrize(
    ("queries", "k", "error", "message"),
    [
        (
            torch.ones(1, 3, 5),
            1,
            ValueError,
            r"queries must have shape \(B, M, 3\), got \(1, 3, 5\)",
        ),
        (torch.ones(2, 5, 3), 1, ValueError, "queries must .* with B = 1"),
        (torch.ones(1, 5, 3).int(), 1, TypeError, "queries must be .*, got int32"),
        (torch.ones(1, 5, 3), -1, ValueError, "k must not be negative, got -1"),
    ],
)
def test_bad_arguments(queries, k, error, message):
    with pytest.raises(error, match=f"^knn: {message}"):
        knn(torch.ones(1, 4, 3), queries, k)
