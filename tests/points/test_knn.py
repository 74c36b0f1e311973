import math
from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import cKDTree

import clouds
import support as s
from onnx_export import Exported, each_exporter, quiet_exporter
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


@s.each_isa
@given(
    st.data(),
    s.seeds,
    s.floats,
    st.sampled_from([0, 1, 2, 4, 7, 16, 33, 64]),
    clouds.sizes,
    clouds.search_counts,
)
def test_any_number_of_columns_equals_brute_force(data, seed, dtype, columns, count, asked):
    torch.manual_seed(seed)
    rows = torch.randn(2, count + asked, columns)
    rows = data.draw(
        st.sampled_from(
            [rows, rows.round(), rows + 1000, s.sprinkled(rows, [*s.NON_FINITE, 3e38], 0.005)]
        )
    )
    inputs, k = rows.to(dtype).split([count, asked], 1), data.draw(st.sampled_from([1, 20, 33]))
    distances, indices = knn(*(s.restrided(data, t) for t in inputs), k)
    expected = reference.knn(*inputs, k)
    assert torch.equal(indices, expected[1])
    torch.testing.assert_close(distances, expected[0], rtol=torch.finfo(dtype).eps, atol=0)


@pytest.mark.parametrize("columns", [1, 2, 5, 64])
def test_any_number_of_columns_equals_scipy(columns):
    points, queries = torch.randn(1500, columns).double(), torch.randn(200, columns).double()
    expected = [torch.tensor(e) for e in cKDTree(points.numpy()).query(queries.numpy(), 20)]
    for search in (knn, reference.knn):
        torch.testing.assert_close(search(points, queries, 20), expected)
    s.assert_independent_of_threads(partial(knn, points.float(), queries.float(), 20))


def test_features_far_from_the_origin_keep_their_precision():
    """Expanding the square, as a matrix product does, would cancel all these digits."""
    points = torch.full((5, 64), 4096.0)
    points[:, 9] += torch.tensor([4, 1, 3, 0, 2]) / 128
    distances, indices = knn(points, points[3:4], 3)
    assert (distances.tolist(), indices.tolist()) == ([[0, 1 / 128, 2 / 128]], [[3, 1, 4]])


def test_with_no_columns_every_distance_is_zero():
    distances, indices = knn(torch.ones(2, 0), torch.ones(1, 0), 3)
    assert (distances.tolist(), indices.tolist()) == ([[0, 0, math.inf]], [[0, 1, 0]])


def test_an_outlier_or_a_nan_changes_no_other_result():
    points = torch.randn(1, 3000, 3)
    strays = torch.cat([points, torch.tensor([[[1e30, 0, 0], [math.nan, 0, 0]]])], 1)
    clouds.assert_all_same([t[:, :3000] for t in knn(strays, strays, 5)], knn(points, points, 5))


def test_identical_points_give_the_first():
    same = torch.ones(1, 200_000, 3)
    assert (knn(same, same, 3)[1] == torch.arange(3)).all()


@pytest.mark.parametrize(("batch", "columns"), [((2,), 3), ((), 5)])
def test_first_and_second_derivatives(batch, columns):
    inputs = [
        torch.randn(*batch, n, columns, dtype=torch.float64, requires_grad=True) for n in (6, 4)
    ]
    assert torch.autograd.gradcheck(lambda *a: knn(*a, 3)[0], inputs)
    assert torch.autograd.gradgradcheck(lambda *a: knn(*a, 3)[0], inputs)


def test_a_stacked_cloud_with_too_few_points_gets_no_gradient_from_the_missing():
    points, queries = torch.tensor([[5.0, 0], [0, 2], [3, 0]]), torch.zeros(3, 2)
    search = partial(knn, k=2, lengths=[1, 0, 2], query_lengths=[1, 1, 1])
    _, *grads = s.with_gradients(lambda *a: search(*a)[0], [points, queries], torch.ones(3, 2))
    assert [g.tolist() for g in grads] == [[[1, 0], [0, 1], [1, 0]], [[-1, 0], [0, 0], [-1, -1]]]


@quiet_exporter
@each_exporter
def test_onnx_with_ties_and_too_few_points(dynamo):
    def search(points, queries, lengths, query_lengths):
        sizes = {"lengths": lengths, "query_lengths": query_lengths}
        return *knn(points, queries, 6), *knn(points, queries, 6, **sizes)

    def draw(lengths, query_lengths):
        rows = (torch.randint(3, (sum(n), 2)).float() for n in (lengths, query_lengths))
        odd = [s.sprinkled(part, [*s.NON_FINITE, 3e38], 0.1) for part in rows]
        return *odd, torch.tensor(lengths), torch.tensor(query_lengths)

    exported = Exported(search, draw([9, 8], [3, 4]), draw([1, 2, 3], [4, 5, 6]), dynamo)
    for sizes in [([300, 0, 7, 2], [40, 3, 0, 9]), ([2], [5]), ([0, 0], [1, 2]), ([4], [0])]:
        inputs = draw(*sizes)
        torch.testing.assert_close(exported(*inputs), search(*inputs), rtol=2e-7, atol=0)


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


def test_points_need_rows_and_columns():
    with pytest.raises(ValueError, match=r"^knn: points .* \(B, N, D\) or \(N, D\), got \(3,\)$"):
        knn(torch.ones(3), torch.ones(3), 1)
