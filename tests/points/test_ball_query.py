import math
from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import cKDTree

import clouds
import support as s
from voxops import ball_query, reference


def test_a_small_example():
    points = torch.tensor([[9.0, 2, 0.5, 1, math.nan, 0]])[..., None] * torch.tensor([1, 0, 0])
    centers = torch.tensor([[[0.0, 0, 0], [5, 0, 0]]])
    indices, counts = ball_query(points, centers, 2, 4)
    assert (indices.tolist(), counts.tolist()) == ([[[2, 3, 5, 2], [0, 0, 0, 0]]], [[3, 0]])
    assert ball_query(points, centers, 2, 3, min_radius=1)[0][0, 0].tolist() == [3, 5, 3]


@s.each_isa
@given(st.data(), s.seeds, s.floats, clouds.kinds, clouds.sizes, clouds.search_counts)
def test_equals_brute_force(data, seed, dtype, kind, count, asked):
    torch.manual_seed(seed)
    points = clouds.cloud(kind, 2, count)
    inputs = points.to(dtype), clouds.near(points, asked).to(dtype)
    radius = data.draw(st.sampled_from([0, 1e-7, 0.5, 1.5, 9, math.inf]))
    options = radius, data.draw(st.sampled_from([1, 16, 33, 400]))
    inner = min(data.draw(st.sampled_from([0, 0.5])), radius)
    clouds.assert_all_same(
        ball_query(*(s.restrided(data, t) for t in inputs), *options, min_radius=inner),
        reference.ball_query(*inputs, *options, min_radius=inner),
    )


@s.each_isa
def test_equals_scipy_in_deep_trees():
    points, centers = torch.randn(1, 70_000, 3).double(), torch.randn(1, 500, 3).double()
    balls = cKDTree(points[0].numpy()).query_ball_point(centers[0].numpy(), 0.2)
    indices, counts = ball_query(points, centers, 0.2, 32)
    found = [row[:count].tolist() for row, count in zip(indices[0], counts[0], strict=True)]
    assert found == [sorted(hits)[:32] for hits in balls]
    s.assert_independent_of_threads(partial(ball_query, points, centers, 0.2, 32))


@s.each_isa
@pytest.mark.parametrize("radius", [0.1, 40])
def test_a_cloud_that_is_in_order_already(radius):
    angle = torch.linspace(0, 60, 40_000)
    points = torch.stack([angle * angle.cos(), angle * angle.sin(), angle / 9], 1)[None]
    inputs = points, points[:, ::401], radius, 20
    clouds.assert_all_same(
        ball_query(*inputs, min_radius=radius / 2),
        reference.ball_query(*inputs, min_radius=radius / 2),
    )


def test_identical_points_give_the_first():
    same = torch.ones(1, 50_000, 3)
    assert (ball_query(same, same, 1, 4)[0] == torch.arange(4)).all()


@s.each_isa
@pytest.mark.parametrize("function", [ball_query, reference.ball_query])
@pytest.mark.parametrize("empty", range(4))
def test_empty_axes(function, empty):
    batch, count, asked, slots = (
        0 if axis == empty else n for axis, n in enumerate([2, 2, 2000, 2])
    )
    indices, counts = function(torch.ones(batch, count, 3), torch.ones(batch, asked, 3), 1, slots)
    assert torch.equal(indices, torch.zeros(batch, asked, slots).long())
    assert torch.equal(counts, torch.zeros(batch, asked).long())


@pytest.mark.parametrize(
    ("radius", "inner", "error", "message"),
    [
        (math.nan, 0, ValueError, "radius must be at least 0, got nan"),
        ("1", 0, TypeError, "radius must be a number, got '1'"),
        (1, 2, ValueError, "min_radius must lie between 0 and radius, 1.0, got 2.0"),
    ],
)
def test_bad_arguments(radius, inner, error, message):
    with pytest.raises(error, match=f"^ball_query: {message}"):
        ball_query(torch.ones(1, 4, 3), torch.ones(1, 2, 3), radius, 2, min_radius=inner)


@pytest.mark.parametrize("name", ["points", "centers"])
def test_an_extra_column_is_refused_with_the_cure(name):
    inputs = {"points": torch.ones(5, 3), "centers": torch.ones(5, 3), name: torch.ones(5, 4)}
    with pytest.raises(
        ValueError, match=rf"{name} must .*, got \(5, 4\)\. .* {name}\[\.\.\., :3\]"
    ):
        ball_query(**inputs, radius=1.0, num_samples=2)
