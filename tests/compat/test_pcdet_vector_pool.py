"""PV-RCNN++'s four entries, against a loop over each centre's points."""

import math

import pytest
import torch

import toy_pcdet
from toy_pcdet import dirty, dirty_ints, lattice, samples_of, zero_ints
from voxops.compat._pcdet import neighbours, vector_pool

# The first sample has enough points that a search must be repeated with more slots.
COUNTS, CENTER_COUNTS = torch.tensor([[400, 0, 9, 30], [8, 2, 7, 0]], dtype=torch.int32)
N, M = 439, 17
each_kind = pytest.mark.parametrize("kind", [0, 1], ids=["cube", "ball"])


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    return toy_pcdet.extension(tmp_path_factory, "stack")


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    monkeypatch.setattr(neighbours, "PAIRS_AT_ONCE", 300)
    monkeypatch.setattr(vector_pool, "PAIRS_AT_ONCE", 1000)


def neighbours_of(points, centers, radius, kind):
    offsets = points - centers[:, None]
    near = offsets.square().sum(2) <= radius**2 if kind else offsets.abs().amax(2) <= radius
    near &= samples_of(COUNTS) == samples_of(CENTER_COUNTS)[:, None]
    return [row.nonzero()[:, 0].tolist() for row in near]


def listed(stack, points, counts, centers, center_counts, average, *search):
    buffers = zero_ints(average * len(centers)), zero_ints(len(centers), 2), zero_ints(1)
    stack.query_stacked_local_neighbor_idxs_wrapper_stack(
        points, counts, centers, center_counts, *buffers, average, *search
    )
    return buffers


@each_kind
@pytest.mark.parametrize("limit", [-1, 5, 90])
def test_lists_of_neighbours(stack, kind, limit):
    stacks = (points := lattice(N)), COUNTS, (centers := lattice(M)), CENTER_COUNTS
    expected = [
        rows[: limit if limit > 0 else None] for rows in neighbours_of(points, centers, 0.5, kind)
    ]
    total = sum(map(len, expected))
    assert listed(stack, *stacks, 1, 0.5, limit, kind)[2] == total > M  # which did not fit
    lists, start_len, length = listed(stack, *stacks, math.ceil(total / M), 0.5, limit, kind)
    assert [lists[start : start + size].tolist() for start, size in start_len] == expected
    assert length == total


def test_a_list_stops_at_a_thousand(stack):
    points, counts = torch.zeros(1200, 3), torch.tensor([[1200], [1]], dtype=torch.int32)
    lists, start_len, _ = listed(stack, points, counts[0], points[:1], counts[1], 1100, 1.0, -1, 0)
    assert start_len.tolist() == [[0, 1000]]
    assert lists.tolist() == [*range(1000), *[0] * 100]


def test_three_nearest_in_each_list(stack):
    points, lists, grid = lattice(50, steps=4), torch.randperm(50).int(), lattice(6, 4)
    start_len = torch.tensor([[30, 20], [0, 0], [7, 1], [8, 2], [0, 7], [50, 0]], dtype=torch.int32)
    idx, dist2 = dirty_ints(6, 4, 3), dirty(6, 4, 3)
    stack.query_three_nn_by_stacked_local_idxs_wrapper_stack(
        points, lattice(6), grid, idx, dist2, lists, start_len, 6, 4
    )
    for m, (start, size) in enumerate(start_len):
        for g, query in enumerate(grid[m]):
            own = lists[start : start + size].tolist()
            found = [(float((points[row] - query).square().sum()), row) for row in own]
            found = sorted(found, key=lambda pair: pair[0]) or [(math.inf, -1)]
            squares, rows = zip(*(found + found[:1] * 2)[:3], strict=True)
            assert idx[m, g].tolist() == list(rows)
            torch.testing.assert_close(dist2[m, g], torch.tensor(squares))


def pooled(stack, points, features, centers, capacity, limit, kind, mode, use_xyz=1):
    """On a grid of (2, 4, 1) cells, with two channels each."""
    buffers = torch.zeros(M, 16), torch.zeros(M, 24), zero_ints(M, 8), zero_ints(capacity, 3)
    inputs = points, COUNTS, features, centers, CENTER_COUNTS
    options = 2, 4, 1, 0.5, use_xyz, capacity, limit, kind, mode
    return stack.vector_pool_wrapper(*inputs, *buffers, *options), *buffers


@each_kind
@pytest.mark.parametrize("mode", [0, 1], ids=["sum", "first"])
@pytest.mark.parametrize("limit", [-1, 3])
def test_pooling_and_its_gradient(stack, kind, mode, limit):
    points, centers, features = lattice(N), lattice(M), torch.randint(-9, 9, (N, 6)).float()
    sums, offsets, counts, triples = torch.zeros(M, 8, 2), torch.zeros(M, 8, 3), zero_ints(M, 8), []
    for m, rows in enumerate(neighbours_of(points, centers, 0.5, kind)):
        for row in rows:
            x, y, z = (points[row] - centers[m] + 0.5).tolist()
            cell = min(int(x * 2) * 4 + int(y * 4) + int(z), 7)
            if counts[m].sum() == limit or (mode and counts[m, cell]):
                continue
            sums[m, cell] += features[row, 4:] if mode else features[row].view(3, 2).sum(0)
            offsets[m, cell] += points[row] - centers[m]
            counts[m, cell] += 1
            triples.append([row, m, cell])

    assert pooled(stack, points, features, centers, 5, limit, kind, mode)[0] == len(triples)
    total, *actual = pooled(stack, points, features, centers, len(triples), limit, kind, mode)
    assert total == len(triples)
    torch.testing.assert_close(actual[:3], [sums.flatten(1), offsets.flatten(1), counts])
    assert sorted(actual[3].tolist()) == sorted(triples)

    grad, expected = torch.randn(M, 16), torch.ones(N, 6).double()
    for row, m, cell in triples:
        expected[row] += grad[m].view(8, 2)[cell].repeat(3) / counts[m, cell]
    stack.vector_pool_grad_wrapper(grad, *actual[2:], grad_features := torch.ones(N, 6))
    torch.testing.assert_close(grad_features, expected.float())


def test_offsets_are_left_alone_unless_wanted(stack):
    _, out, offsets, *_ = pooled(stack, lattice(N), torch.ones(N, 2), lattice(M), 9, 1, 0, 0, 0)
    assert out.any()
    assert not offsets.any()


def test_a_search_never_holds_more_than_a_batch(stack, monkeypatch):
    sizes, search = [], neighbours.ball_query

    def spy(points, centers, radius, slots):
        sizes.append((len(centers), slots))
        return search(points, centers, radius, slots)

    monkeypatch.setattr(neighbours, "ball_query", spy)
    pooled(stack, lattice(N), torch.ones(N, 2), lattice(M), 9, -1, 0, 1)
    assert max(slots for _, slots in sizes) > 64
    assert all(centers == 1 or centers * slots <= 300 for centers, slots in sizes)


def test_bad_input_is_named(stack):
    points, centers = lattice(N), lattice(M)
    with pytest.raises(ValueError, match=r"features must have shape \(N, a multiple of c\)"):
        pooled(stack, points, torch.ones(N, 3), centers, 9, -1, 0, 0)
    with pytest.raises(ValueError, match="mode must be 0 for the sum or 1 for the first, got 2"):
        pooled(stack, points, torch.ones(N, 2), centers, 9, -1, 0, 2)
    with pytest.raises(ValueError, match=r"radius must be above 0, got -1\.0"):
        listed(stack, points, COUNTS, centers, CENTER_COUNTS, 1, -1.0, -1, 0)
