import itertools
import re

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import support as s
from voxops.ops.points.voxel_query import voxel_query
from voxops.reference.points.voxel_query import _voxel_query


@s.each_isa
@given(st.data(), s.seeds, s.floats, s.index_types, st.tuples(*[st.integers(0, 3)] * 3))
def test_equals_a_walk_through_each_window(data, seed, dtype, index_type, reach):
    """Coordinates are whole, so some points lie exactly at the radius."""
    torch.manual_seed(seed)
    points, centers = (torch.randint(5, (count, 3)) for count in (30, 20))
    table, cells = torch.randint(-40, 33, (2, 3, 5, 4)), torch.randint(-1, 5, (20, 4))
    cells[:, 0] %= 3
    rows = {
        tuple(cell): int(table[tuple(cell)])
        for cell in ((table >= 0) & (table < 30)).nonzero().tolist()
    }
    expected = [], []
    for centre, (b, *cell) in zip(centers, cells.tolist(), strict=True):
        axes = (
            range(middle - most, middle + most + 1)
            for middle, most in zip(cell, reach, strict=True)
        )
        listed = (rows[place] for place in itertools.product([b], *axes) if place in rows)
        hits = [row for row in listed if (points[row] - centre).square().sum() <= 9][:5]
        expected[0].append((hits + (hits[:1] or [0]) * 5)[:5])
        expected[1].append(len(hits))
    tensors = points.to(dtype), centers.to(dtype), cells.to(index_type), table.to(index_type)
    for function in (voxel_query, _voxel_query):
        found = function(*(s.restrided(data, tensor) for tensor in tensors), 3.0, reach, 5)
        assert tuple(part.tolist() for part in found) == expected


@s.each_isa
def test_cells_at_the_integers_limits_find_nothing():
    cells = torch.tensor(
        [[0, 0, 0, 0], [0, 2**63 - 1, 0, 0], [0, 0, 0, -(2**63)], [2**40, 0, 0, 0]]
    )
    table = torch.zeros(1, 1, 1, 1, dtype=torch.int32)
    _, counts = voxel_query(
        torch.zeros(1, 3), torch.zeros(4, 3), cells, table, 1, [2**31 - 1] * 3, 2
    )
    assert counts.tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"centers": torch.zeros(1, 2, 3)}, "centers must have shape (N, 3), got (1, 2, 3)"),
        ({"cells": torch.zeros(2, 3).int()}, "cells must have shape (2, 4), got (2, 3)"),
        (
            {"table": torch.zeros(1, 1, 1).int()},
            "table must have shape (B, Z, Y, X), got (1, 1, 1)",
        ),
        ({"radius": -1}, "radius must be at least 0, got -1.0"),
        ({"reach": (1, 2**31, 1)}, "reach must lie in [0, 2^31), got (1, 2147483648, 1)"),
    ],
)
def test_bad_arguments(change, message):
    good = {
        "points": torch.zeros(1, 3),
        "centers": torch.zeros(2, 3),
        "radius": 1,
        "num_samples": 2,
    }
    good |= {
        "cells": torch.zeros(2, 4).int(),
        "table": torch.zeros(1, 1, 1, 1).int(),
        "reach": [1] * 3,
    }
    with pytest.raises(ValueError, match=f"^voxel_query: {re.escape(message)}$"):
        voxel_query(**good | change)
