"""OpenPCDet's PointNet++ entries, batched and stacked, against brute force."""

import itertools
import math

import pytest
import torch

import toy_pcdet
from toy_pcdet import dirty, dirty_ints, lattice, samples_of

# With an empty sample among the points, one among the centres, and one of two points.
COUNTS, CENTER_COUNTS = torch.tensor([[40, 25, 2, 0], [9, 0, 3, 2]], dtype=torch.int32)
STARTS = COUNTS.cumsum(0) - COUNTS
N, M = 67, 14


@pytest.fixture(scope="module")
def batch(tmp_path_factory):
    return toy_pcdet.extension(tmp_path_factory, "batch")


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    return toy_pcdet.extension(tmp_path_factory, "stack")


def squares(points, center):
    return (points - center).square().sum(-1)


def padded(hits, slots):
    return (hits + hits[:1] * slots)[:slots]


def in_ball(points, center, radius):
    return (squares(points, center) < radius**2).nonzero()[:, 0].tolist()


def sampled(points, count):
    taken = [0]
    while len(taken) < count:
        taken.append(int(squares(points[:, None], points[taken]).amin(1).argmax()))
    return taken[:count]


def three_nearest(points, query):
    ranked = sorted(zip(squares(points, query).tolist(), itertools.count()))
    return (ranked + [(math.inf, 0)] * 3)[:3]


def assert_linear_map(forward, backward, oracle, features):
    """The backward entry must add to its buffer."""
    leaf = features.double().requires_grad_()
    expected = oracle(leaf)
    forward(features.requires_grad_(), out := dirty(*expected.shape))
    torch.testing.assert_close(out, expected.float())
    assert not out.requires_grad
    backward(grad := torch.randn_like(out), grad_features := torch.ones(features.shape))
    expected.backward(grad.double())
    torch.testing.assert_close(grad_features, leaf.grad.float() + 1)


def test_batched_balls(batch):
    points, centers, idx = lattice(2, 40, steps=8), lattice(2, 30, steps=8), dirty_ints(2, 30, 3)
    batch.ball_query_wrapper(2, 40, 30, 0.25, 3, centers, points, idx)
    for cloud, own, actual in zip(points, centers, idx, strict=True):
        assert actual.tolist() == [padded(in_ball(cloud, c, 0.25) or [77], 3) for c in own]


@pytest.mark.parametrize("count", [7, 25], ids=["fewer", "more than there are"])
def test_batched_sampling(batch, stack, count):
    points = torch.rand(2, 20, 3)
    for module in (batch, stack):
        idx = dirty_ints(2, count)
        module.farthest_point_sampling_wrapper(2, 20, count, points, dirty(2, 20), idx)
        assert idx.tolist() == [sampled(cloud, count) for cloud in points]


@pytest.mark.parametrize("count", [2, 30])
def test_batched_neighbours(batch, count):
    known, unknown = lattice(2, count), lattice(2, 11)
    dist2, idx = dirty(2, 11, 3), dirty_ints(2, 11, 3)
    batch.three_nn_wrapper(2, 11, count, unknown, known, dist2, idx)
    expected = torch.tensor([[three_nearest(known[b], q) for q in unknown[b]] for b in range(2)])
    torch.testing.assert_close([dist2, idx], [expected[..., 0], expected[..., 1].int()])


@pytest.mark.parametrize(("verb", "shape"), [("gather", (7,)), ("group", (7, 4))])
def test_batched_gathers(batch, verb, shape):
    idx, sizes = torch.randint(9, (2, *shape)).int(), (2, 5, 9, *shape)
    assert_linear_map(
        lambda x, out: getattr(batch, f"{verb}_points_wrapper")(*sizes, x, idx, out),
        lambda grad, out: getattr(batch, f"{verb}_points_grad_wrapper")(*sizes, grad, idx, out),
        lambda x: torch.stack([x[b][:, idx[b]] for b in range(2)]),
        torch.randn(2, 5, 9),
    )


def test_batched_interpolation(batch):
    idx, weight = torch.randint(9, (2, 7, 3)).int(), torch.rand(2, 7, 3)
    assert_linear_map(
        lambda x, out: batch.three_interpolate_wrapper(2, 5, 9, 7, x, idx, weight, out),
        lambda grad, out: batch.three_interpolate_grad_wrapper(2, 5, 7, 9, grad, idx, weight, out),
        lambda x: torch.stack([(x[b][:, idx[b]] * weight[b]).sum(2) for b in range(2)]),
        torch.randn(2, 5, 9),
    )


def test_stacked_balls(stack):
    points, centers, idx = lattice(N, steps=8), lattice(M, steps=8), dirty_ints(M, 4)
    stack.ball_query_wrapper(4, M, 0.375, 4, centers, CENTER_COUNTS, points, COUNTS, idx)
    clouds = points.split(COUNTS.tolist())
    for center, b, actual in zip(centers, samples_of(CENTER_COUNTS), idx, strict=True):
        assert actual.tolist() == (padded(in_ball(clouds[b], center, 0.375), 4) or [-1, 77, 77, 77])


def test_stacked_sampling(stack):
    points, wanted = torch.rand(N, 3), torch.tensor([6, 11, 3, 0], dtype=torch.int32)
    stack.stack_farthest_point_sampling_wrapper(
        points, dirty(N), COUNTS, idx := dirty_ints(20), wanted
    )
    samples = zip(points.split(COUNTS.tolist()), STARTS, wanted, strict=True)
    assert idx.tolist() == [start + row for cloud, start, m in samples for row in sampled(cloud, m)]


def test_stacked_neighbours(stack):
    known, unknown, dist2, idx = lattice(N), lattice(M), dirty(M, 3), dirty_ints(M, 3)
    stack.three_nn_wrapper(unknown, CENTER_COUNTS, known, COUNTS, dist2, idx)
    clouds, sample = known.split(COUNTS.tolist()), samples_of(CENTER_COUNTS)
    expected = torch.tensor([three_nearest(clouds[sample[m]], unknown[m]) for m in range(M)])
    rows = expected[..., 1] + STARTS.where(COUNTS > 0, 0)[sample, None]
    torch.testing.assert_close([dist2, idx], [expected[..., 0], rows.int()])


def test_stacked_grouping_reads_zeros_from_an_empty_sample(stack):
    sample = samples_of(CENTER_COUNTS)
    idx = (torch.rand(M, 4) * COUNTS[sample, None]).int()
    assert_linear_map(
        lambda x, out: stack.group_points_wrapper(4, M, 5, 4, x, COUNTS, idx, CENTER_COUNTS, out),
        lambda grad, out: stack.group_points_grad_wrapper(
            4, M, 5, N, 4, grad, idx, CENTER_COUNTS, COUNTS, out
        ),
        lambda x: torch.cat([x, x.new_zeros(1, 5)])[idx + STARTS[sample, None]].mT,
        torch.randn(N, 5),
    )


def test_stacked_interpolation(stack):
    idx, weight = torch.randint(N, (M, 3)).int(), torch.rand(M, 3)
    assert_linear_map(
        lambda x, out: stack.three_interpolate_wrapper(x, idx, weight, out),
        lambda grad, out: stack.three_interpolate_grad_wrapper(grad, idx, weight, out),
        lambda x: (x[idx] * weight[..., None]).sum(1),
        torch.randn(N, 5),
    )


def test_voxel_query(stack):
    shape, reach, slots = (2, 4, 6, 7), (1, 2, 3), 5
    sites = (torch.rand(shape) < 0.3).nonzero()
    sites = sites[torch.randperm(len(sites))]
    table = torch.full(shape, -1, dtype=torch.int32)
    table[tuple(sites.T)] = torch.arange(len(sites)).int()
    cells = torch.cat([torch.randint(2, (60, 1)), torch.randint(-2, 8, (60, 3))], 1).int()
    points, centers = (each[:, [3, 2, 1]].float() for each in (sites, cells))
    idx = dirty_ints(60, slots)
    stack.voxel_query_wrapper(
        60, *shape[1:], slots, 2.0, *reach, centers, points, cells, table, idx
    )

    for cell, center, actual in zip(cells, centers, idx, strict=True):
        near = ((sites - cell).abs() <= torch.tensor([0, *reach])).all(1)
        hits = (near & (squares(points, center) <= 4)).nonzero()[:, 0].tolist()
        hits.sort(key=lambda row: sites[row].tolist())
        assert actual.tolist() == (padded(hits, slots) or [-1, 77, 77, 77, 77])
    assert 0 < (idx[:, 0] == -1).sum() < 60


@pytest.mark.parametrize("count", [0, 50])
def test_each_groups_members_are_numbered(tmp_path_factory, count):
    groups, out = torch.randint(7, (count,)) * 1000, dirty(count, dtype=torch.int64)
    toy_pcdet.extension(tmp_path_factory, "ingroup").forward(groups, out)
    assert out.tolist() == [groups[:row].tolist().count(groups[row]) for row in range(count)]


@pytest.mark.parametrize(("n", "m"), [(0, 3), (3, 0), (0, 0)])
def test_no_points_or_no_centers(batch, stack, n, m):
    points, centers, counts = lattice(n), lattice(m), torch.tensor([[n], [m]], dtype=torch.int32)
    idx, dist2 = dirty_ints(m, 3), dirty(m, 3)
    batch.ball_query_wrapper(1, n, m, 1.0, 3, centers[None], points[None], idx[None])
    stack.ball_query_wrapper(1, m, 1.0, 3, centers, counts[1], points, counts[0], idx)
    assert idx.tolist() == [[-1, 77, 77]] * m
    stack.three_nn_wrapper(centers, counts[1], points, counts[0], dist2, idx)
    assert (idx.tolist(), dist2.tolist()) == ([[0] * 3] * m, [[math.inf] * 3] * m)
    out, grad = dirty(m, 3, 3), torch.zeros(n, 3)
    stack.group_points_wrapper(1, m, 3, 3, points, counts[0], idx, counts[1], out)
    stack.group_points_grad_wrapper(1, m, 3, n, 3, out + 1, idx, counts[1], counts[0], grad)
    assert not any(each.any() for each in (out, grad))


def test_bad_counts_and_indices_are_named_and_nothing_is_written(batch, stack):
    points, idx, grad_features = lattice(N), dirty_ints(M, 4), dirty(1, 2, 3)
    with pytest.raises(ValueError, match=f"xyz_batch_cnt must share out xyz's {N} rows"):
        stack.ball_query_wrapper(4, M, 1.0, 4, points[:M], CENTER_COUNTS, points, COUNTS + 1, idx)
    with pytest.raises(IndexError):
        batch.gather_points_grad_wrapper(1, 2, 3, 4, dirty(1, 2, 4), idx[:1], grad_features)
    assert (idx == 77).all()
    assert (grad_features == 77).all()
