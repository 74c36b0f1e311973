import io
import itertools
import re

import pytest
import torch
from hypothesis import given

import support as s
import voxops
from benchmarks import sensors, workloads
from benchmarks.memory import peak_bytes
from dense_grids import any_window, random_sites, to_dense
from voxops import reference, sparse_plan


def test_a_small_example():
    plan = sparse_plan(torch.tensor([[0, 3], [0, 0], [1, 1]]), (5,), 3, stride=2, padding=1)
    assert (plan.coords.tolist(), plan.shape) == ([[0, 0], [0, 1], [0, 2], [1, 0], [1, 1]], (3,))
    assert plan.sources.tolist() == [[-1, -1, 0, -1, 2], [1, -1, -1, -1, -1], [-1, 0, -1, 2, -1]]
    assert plan.targets.tolist() == [[2, -1, 4], [-1, 0, -1], [1, -1, 3]]


@s.each_isa
@given(any_window, s.seeds, s.index_types)
def test_the_sites_and_their_sources_are_a_dense_convolutions(window, seed, index_type):
    """Each output channel of this weight copies one tap, and each site holds its row plus one."""
    torch.manual_seed(seed)
    coords = random_sites(window.shape, dtype=index_type)
    plan = sparse_plan(coords, **vars(window))
    rows = to_dense(torch.arange(1.0, len(coords) + 1)[:, None], coords, window.shape)
    taps = plan.sources.shape[:-1].numel()
    read = window.convolve(
        rows.double(), torch.eye(taps).double().view(taps, 1, *window.kernel_size)
    )
    sites = coords.long() if window.submanifold else read.any(1).nonzero()
    assert torch.equal(plan.coords, sites)
    assert plan.shape == read.shape[2:]
    assert torch.equal(
        plan.sources.flatten(0, -2), read.transpose(0, 1)[(slice(None), *sites.T)].int() - 1
    )

    back = plan.inverse()
    assert (back.shape, back.input_shape) == (window.shape, plan.shape)
    assert torch.equal(back.coords, coords.long())
    pairs = [
        {(tap, row, table[tap][row]) for tap, row in (part >= 0).nonzero().tolist()}
        for part in (plan.sources.flatten(0, -2), back.sources.flatten(0, -2))
        for table in [part.tolist()]
    ]
    assert pairs[0] == {(tap, output, row) for tap, row, output in pairs[1]}
    torch.testing.assert_close(plan[4:], reference.sparse_plan(coords, **vars(window))[4:])


@s.each_isa
def test_four_axes():
    coords, shape = random_sites((3, 4, 2, 5)), (3, 4, 2, 5)
    plan = sparse_plan(coords, shape, 2, (1, 2, 1, 2), 1)
    rows, outputs = {tuple(site): row for row, site in enumerate(coords.tolist())}, {}
    for sample, *cell in itertools.product(range(3), *map(range, plan.shape)):
        corner = [o * step - 1 for o, step in zip(cell, (1, 2, 1, 2), strict=True)]
        window = itertools.product([sample], *((first, first + 1) for first in corner))
        if max(sources := [rows.get(site, -1) for site in window]) >= 0:
            outputs[(sample, *cell)] = sources
    assert list(map(tuple, plan.coords.tolist())) == list(outputs)
    assert plan.sources.flatten(0, -2).T.tolist() == list(outputs.values())


@pytest.mark.parametrize(
    ("name", "sites", "pairs"),
    [
        ("second", [13_092, 20_309, 12_361, 5298], [55_906, 230_351, 177_683, 78_864]),
        (
            "centerpoint",
            [132_070, 165_059, 78_050, 23_690],
            [775_428, 2_042_431, 1_315_552, 392_300],
        ),
    ],
)
def test_real_scans_have_the_sites_and_pairs_that_spconv_finds(real_data, name, sites, pairs):
    stages = [workloads.sites(name, sensors.load(real_data))]
    for padding in (1, 1, (0, 1, 1)):
        stages.append(sparse_plan(*stages[-1], 3, 2, padding)[:2])
    assert [len(coords) for coords, _ in stages] == sites
    plans = (sparse_plan(*stage, 3, submanifold=True) for stage in stages)
    assert [int((plan.sources >= 0).sum()) for plan in plans] == pairs


@s.each_isa
@pytest.mark.parametrize("submanifold", [False, True])
def test_a_vast_grid_gives_the_same_tables_at_its_far_corner(submanifold):
    coords, side = random_sites((6, 6, 6)), 2**19
    near = sparse_plan(coords, (6, 6, 6), 3, padding=1, submanifold=submanifold)
    moved = coords + torch.tensor([20, side - 6, 0, side - 6])
    far = sparse_plan(moved, (side, side, side), 3, padding=1, submanifold=submanifold)
    shared = (far.coords[:, 1::2] >= side - 6).all(1) & (far.coords[:, 2] < 6)
    assert torch.equal(far.sources[..., shared], near.sources)


def test_memory_follows_the_sites_and_not_the_grid():
    def peak(count, side):
        keys = torch.randperm(4 * count)[:count]
        coords = torch.stack([keys // 40**3, keys // 40**2 % 40, keys // 40 % 40, keys % 40], 1)
        return peak_bytes(lambda: sparse_plan(coords, (side,) * 3, 3, 2, 1))

    usual = peak(20_000, 50)
    assert peak(20_000, 100_000) < 1.1 * usual
    assert peak(200_000, 50) < 12 * usual


@s.each_isa
def test_sites_that_no_window_covers_vanish():
    plan = sparse_plan(torch.tensor([[0, 1, 1], [0, 4, 0]]), (5, 5), 1, stride=3)
    assert (plan.coords.shape, plan.targets.tolist()) == ((0, 3), [[[-1, -1]]])


@pytest.mark.parametrize("submanifold", [False, True])
@pytest.mark.parametrize(
    ("site", "message"),
    [
        ([0, 0, 70], "coords must not repeat a site, got (0, 0, 70) in rows 70 and 31000"),
        ([0, 3, 200], "coords must lie inside the grid (200, 200), got (0, 3, 200) in row 31000"),
        ([0, -1, 0], "coords must lie inside the grid (200, 200), got (0, -1, 0) in row 31000"),
        ([0, 0, 2**40], "lie inside the grid (200, 200), got (0, 0, 1099511627776) in row 31000"),
        ([-1, 0, 0], "start with a sample in [0, 2147483648), got (-1, 0, 0) in row 31000"),
    ],
)
def test_a_wrong_site_is_named_by_its_first_row(site, message, submanifold):
    coords = torch.ones(1, 200, 200).nonzero()
    coords[[31_000, 39_000]] = torch.tensor(site)
    with pytest.raises(ValueError, match=f"^sparse_plan: .*{re.escape(message)}$"):
        sparse_plan(coords, (200, 200), 3, submanifold=submanifold)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"coords": torch.zeros(1, 3)}, TypeError, "coords must be int32 or int64, got float32"),
        ({"shape": (4, 4, 4)}, ValueError, "coords must have shape (N, 4): a sample, then the"),
        ({"shape": 4}, ValueError, "shape must be a sequence of one to four sizes, got 4"),
        ({"shape": (2, 4)}, ValueError, "shape must hold a kernel of (3, 3) with dilation (1, 1)"),
        ({"shape": (2**31, 4)}, ValueError, "shape must be 2 integers from 0 to 2^31 - 1"),
        ({"kernel_size": (3, 3, 3)}, ValueError, "kernel_size must have two sizes, got [3, 3, 3]"),
        ({"kernel_size": 2000}, ValueError, "kernel_size must have at most 2^20 taps"),
        ({"stride": (1, 0)}, ValueError, "stride must be positive, got (1, 0)"),
        ({"padding": -1}, ValueError, "padding must not be negative, got -1"),
        ({"dilation": 1.5}, TypeError, "dilation must be an integer, got 1.5"),
        ({"submanifold": True, "stride": 2}, ValueError, "stride must be 1 in a submanifold plan"),
        ({"submanifold": True, "kernel_size": 2}, ValueError, "kernel_size must be odd in a sub"),
    ],
)
def test_bad_arguments(change, error, message):
    good = {"coords": torch.zeros(1, 3, dtype=torch.int32), "shape": (4, 4), "kernel_size": 3}
    with pytest.raises(error, match=f"^sparse_plan: {re.escape(message)}"):
        sparse_plan(**good | change)


@pytest.mark.parametrize("submanifold", [False, True])
def test_a_plan_is_saved_as_plain_tensors_and_moves_whole(submanifold):
    plan = sparse_plan(random_sites((4, 5)), torch.Size([4, 5]), 3, submanifold=submanifold)
    torch.save(plan, file := io.BytesIO())
    file.seek(0)
    loaded = torch.load(file, weights_only=True)
    assert type(loaded) is voxops.SparsePlan
    torch.testing.assert_close(loaded, plan)
    moved = plan.to("meta")
    assert (moved.shape, moved.input_shape) == (plan.shape, (4, 5))
    assert [part.is_meta for part in moved if torch.is_tensor(part)] == [True] * (4 - submanifold)
