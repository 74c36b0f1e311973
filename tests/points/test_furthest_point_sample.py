import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import clouds
import support as s
from voxops import furthest_point_sample, reference
from voxops.ops.points.furthest_point_sample import sample_by_distances
from voxops.reference.points.furthest_point_sample import _sample_by_distances


def test_a_small_example():
    line = torch.tensor([[0.0, 1, math.nan, -4, 4, 4, math.inf]])
    samples = furthest_point_sample(line[..., None] * torch.ones(3), 6)
    assert (samples.tolist(), samples.dtype) == ([[0, 3, 4, 1, 0, 0]], torch.int64)


@s.each_isa
@given(st.data(), s.seeds, s.floats, clouds.kinds, clouds.sizes, clouds.search_counts)
def test_equals_brute_force(data, seed, dtype, kind, count, wanted):
    torch.manual_seed(seed)
    points = clouds.cloud(kind, 2, count).to(dtype)
    samples = furthest_point_sample(s.restrided(data, points), wanted)
    assert torch.equal(samples, reference.furthest_point_sample(points, wanted))


@s.each_isa
def test_each_sample_is_the_furthest_by_scipy():
    points = torch.randn(3, 5000, 3).double()
    for cloud, samples in zip(points, furthest_point_sample(points, 200), strict=True):
        nearest = torch.tensor(cdist(cloud[samples], cloud)).cummin(0).values
        assert torch.equal(samples[1:], nearest[:-1].argmax(1))
    s.assert_independent_of_threads(lambda: [furthest_point_sample(points, 200)])


def test_identical_points_repeat_the_first():
    assert not furthest_point_sample(torch.ones(1, 200_000, 3), 200_000).any()


@s.each_isa
@s.each_float
def test_from_a_matrix(dtype):
    points = clouds.cloud("lattice", 2, 77) * 2
    squares = (points[:, None] - points[:, :, None]).square().sum(-1).to(dtype)
    assert torch.equal(sample_by_distances(squares.mT, 70), furthest_point_sample(points, 70))
    wild = s.sprinkled(torch.randn(2, 77, 77), s.NON_FINITE).to(dtype)
    assert torch.equal(sample_by_distances(wild, 70), _sample_by_distances(wild, 70))


@pytest.mark.parametrize(("batch", "count", "wanted"), [(0, 2, 2), (2, 0, 0), (2, 2, 0), (0, 0, 2)])
def test_empty_axes(batch, count, wanted):
    for sample in (furthest_point_sample, reference.furthest_point_sample):
        assert sample(torch.ones(batch, count, 3), wanted).shape == (batch, wanted)


@pytest.mark.parametrize(
    ("sample", "shape", "message"),
    [
        (furthest_point_sample, (1, 0, 3), "points must hold a point to sample"),
        (
            furthest_point_sample,
            (3,),
            r"points must have shape \(B, N, 3\) or \(N, 3\), got \(3,\)$",
        ),
        (furthest_point_sample, (5, 4), r"points .*, got \(5, 4\)\. .* points\[\.\.\., :3\]$"),
        (sample_by_distances, (1, 5, 3), r"distances must have shape \(B, N, N\)"),
    ],
)
def test_bad_arguments(sample, shape, message):
    with pytest.raises(ValueError, match=f"^furthest_point_sample: {message}"):
        sample(torch.ones(shape), 1)
