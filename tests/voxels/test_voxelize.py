import math
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import clouds
import support as s
from benchmarks.memory import peak_bytes
from voxops import reference, voxel_coords, voxelize

GRID = (0.5, 0.3, 2), (-2, -1.5, -4, 4, 3, 4)
DEEP_GRID = GRID[0], (-2, -1.5, -4, 4, 3, 2**30)  # of more than 2^31 cells


def by_dictionary(points, coords, max_points, max_voxels):
    members = {}
    for row, voxel in zip(points.tolist(), map(tuple, coords.tolist()), strict=True):
        if voxel[0] >= 0 and (voxel in members or len(members) < max_voxels):
            members.setdefault(voxel, []).append(row)
    padding = [[0] * points.shape[1]] * max_points
    voxels = torch.tensor(
        [(rows + padding)[:max_points] for rows in members.values()], dtype=points.dtype
    )
    return (
        voxels.view(len(members), max_points, points.shape[1]),
        torch.tensor(list(members)).long().view(-1, 3),
        torch.tensor([min(len(rows), max_points) for rows in members.values()]).long(),
    )


def test_a_small_example():
    points = torch.tensor(
        [[1.5, 0, 0], [0, 0, 0], [2, 0, 0], [3, 0, 0], [0.5, 0, 0], [1, 0, 0], [1.2, 0, 0]]
    )
    voxels, coords, counts = voxelize(points, (1, 1, 1), (0, 0, 0, 3, 1, 1), 2, 2)
    assert voxels[..., 0].tolist() == [[1.5, 1], [0, 0.5]]
    assert (coords.tolist(), counts.tolist()) == ([[1, 0, 0], [0, 0, 0]], [2, 2])


@s.each_isa
def test_coords_divide_and_test_the_cell():
    x = np.arange(-1000, 70_000, dtype=np.float32) / np.float32(1000)
    cells = np.floor(x / np.float32(0.16))
    coords = voxel_coords(
        torch.tensor(x)[:, None] * torch.tensor([1, 0, 0]), (0.16, 1, 1), (0, 0, 0, 69.12, 1, 1)
    )
    assert coords[:, 0].tolist() == np.where((cells >= 0) & (cells < 432), cells, -1).tolist()
    beyond = torch.tensor([[2.9, 0, 0], [0, 1.1, 0], [0, 0, math.nan]])
    for function in (voxel_coords, reference.voxel_coords):  # 2.5 voxels round up, and 1.4 down
        assert function(beyond, (1, 1, 1), (0, 0, 0, 2.5, 1.4, 1)).tolist() == [
            [2, 0, 0],
            [-1] * 3,
            [-1] * 3,
        ]


@s.each_isa
@given(st.data(), s.seeds, s.floats, clouds.kinds, clouds.sizes, st.integers(0, 18))
def test_equals_a_dictionary(data, seed, dtype, kind, count, extra):
    torch.manual_seed(seed)
    points = torch.cat([clouds.cloud(kind, 1, count)[0], torch.randn(count, extra)], 1).to(dtype)
    limits = data.draw(st.integers(0, 9)), data.draw(st.sampled_from([0, 1, 30, 2**40]))
    grid = data.draw(st.sampled_from([GRID, DEEP_GRID]))
    moved, coords = s.restrided(data, points), reference.voxel_coords(points, *grid)
    assert torch.equal(voxel_coords(moved, *grid), coords)
    expected = by_dictionary(points, coords, *limits)
    clouds.assert_all_same(voxelize(moved, *grid, *limits), expected)
    clouds.assert_all_same(reference.voxelize(points, *grid, *limits), expected)


@pytest.mark.parametrize("leading", [(), (0,), (2, 1, 3)])
def test_coords_take_any_leading_axes_and_tensors(leading):
    points = torch.randn(*leading, 4)
    coords = voxel_coords(points, *map(torch.tensor, GRID))
    assert torch.equal(coords, reference.voxel_coords(points, *GRID))


@s.each_isa
def test_no_points_give_no_voxels():
    for function in (voxelize, reference.voxelize):
        assert [r.shape for r in function(torch.ones(0, 4), *GRID, 5, 9)] == [
            (0, 5, 4),
            (0, 3),
            (0,),
        ]


def test_does_not_depend_on_threads():
    s.assert_independent_of_threads(partial(voxelize, torch.randn(50_000, 4), *GRID, 9, 300))


def test_memory_follows_the_points():
    points, grid = torch.rand(30_000, 4) * 1e4, ([0.01] * 3, [0] * 3 + [1e4] * 3)
    job = partial(voxelize, points, *grid, 2, 2**62)
    assert peak_bytes(job) < 10 * points.nbytes
    clouds.assert_all_same(job(), reference.voxelize(points, *grid, 2, 2**62))


def test_gradients_reach_the_points_that_are_kept():
    points = torch.randn(30, 4, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda p: voxelize(p, (2, 2, 2), GRID[1], 2, 5)[0], points)


@pytest.mark.parametrize(
    ("shape", "size", "bounds", "message"),
    [
        ((1, 5, 4), *GRID, r"points must have shape \(N, 3 or more\), got \(1, 5, 4\)"),
        ((5, 4), (1, 0, 1), GRID[1], "voxel_size must be positive and finite"),
        ((5, 4), (1e-12, 1, 1), GRID[1], r"voxel_size must .* 2\^30 voxels to an axis"),
        ((5, 4), (1e-7, 1e-7, 1e-7), GRID[1], r"voxel_size must give fewer than 2\^62"),
        ((5, 4), GRID[0], (0, 9, 0, 9, 0, 9), "point_range must be a finite lowest x, y and z"),
        ((5, 4), GRID[0], (0, 0, 0), "point_range must have six numbers"),
    ],
)
def test_bad_arguments(shape, size, bounds, message):
    with pytest.raises(ValueError, match=f"^voxelize: {message}"):
        voxelize(torch.ones(shape), size, bounds, 5, 9)
