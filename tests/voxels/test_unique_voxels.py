import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import support as s
from benchmarks import sensors, workloads
from voxops import reference, unique_voxels


def by_numpy(coords):
    kept = (coords >= 0).all(1)
    parts = np.unique(coords[kept].numpy(), axis=0, return_inverse=True, return_counts=True)
    voxels, numbers, counts = (torch.from_numpy(part).long() for part in parts)
    return voxels, torch.full(kept.shape, -1).masked_scatter(kept, numbers), counts


def test_a_small_example():
    voxels, inverse, counts = unique_voxels(torch.tensor([[1, 0], [0, 7], [3, -1], [1, 0]]))
    assert (voxels.tolist(), inverse.tolist(), counts.tolist()) == (
        [[0, 7], [1, 0]],
        [1, 0, -1, 1],
        [1, 2],
    )


@s.each_isa
@given(st.data(), s.seeds, s.index_types, st.sampled_from([1, 40, 3000]), st.integers(1, 6))
def test_equals_numpy_for_columns_of_any_width(data, seed, dtype, rows, columns):
    torch.manual_seed(seed)
    limits = st.sampled_from([2, 1, 5, 300, 2**20, torch.iinfo(dtype).max])
    values = torch.stack([torch.randint(data.draw(limits), (4,)) for _ in range(columns)], 1)
    coords = values.gather(0, torch.randint(4, (rows, columns))).to(dtype)
    coords[torch.rand(coords.shape) < 0.03] = data.draw(
        st.sampled_from([-1, torch.iinfo(dtype).min])
    )
    for function in (unique_voxels, reference.unique_voxels):
        torch.testing.assert_close(function(s.restrided(data, coords)), by_numpy(coords))


@s.each_isa
@pytest.mark.parametrize(
    "rows", [[0, 1, 2, 3], [3, 2, 1, 0], [1, 1, 1, 1], [2**63 - 1, 0, 2**63 - 1]]
)
def test_rows_that_are_all_different_or_all_the_same(rows):
    coords = torch.tensor(rows)[:, None]
    torch.testing.assert_close(unique_voxels(coords), by_numpy(coords))


@pytest.mark.parametrize("name", ["pillars", "centerpoint"])
def test_real_scans(real_data, name):
    coords, _ = workloads.cells(name, sensors.load(real_data))
    voxels, inverse, counts = unique_voxels(coords)
    assert counts.min() > 0
    assert torch.equal(voxels[inverse], coords.long())
    assert torch.equal(counts, inverse.bincount())
    assert ((voxels.diff(dim=0) * 2000 ** torch.arange(3, -1, -1)).sum(1) > 0).all()


def test_bad_arguments():
    with pytest.raises(
        TypeError, match="unique_voxels: coords must be int32 or int64, got float32"
    ):
        unique_voxels(torch.zeros(2, 3))
    with pytest.raises(ValueError, match=r"coords must have shape \(N, K\), got \(1, 2, 3\)"):
        unique_voxels(torch.zeros(1, 2, 3, dtype=torch.int64))
