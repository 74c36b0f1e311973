"""mmcv's voxelization, with its own conventions."""

from importlib import import_module

import pytest
import torch

from mmcv_results import GRID, SCAN, assert_is, ints

CELLS = ints([[0, 1, 2], [-1, -1, -1], [1, 0, 0], [0, 1, 2]])
VOXELS = torch.stack([SCAN[[0, 3]], SCAN[[2, 2]] * torch.tensor([[1], [0]])])


def test_voxelization_gives_z_first(ops):
    voxels, coords, counts = ops.voxelization(SCAN, *GRID, 2, 10)
    assert_is(voxels, VOXELS)
    assert_is(coords, CELLS[[0, 2]])
    assert_is(counts, ints([2, 1]))
    assert ops.voxelization(SCAN, *GRID)[0].shape == (2, 35, 4)
    for limits in ((-1, 10), (2, -1)):
        assert_is(ops.voxelization(SCAN, *GRID, *limits), CELLS)


def test_the_grid_is_float32_beside_float64_points(ops):
    point = torch.full((1, 3), 0.5, dtype=torch.float64)  # float32's 0.1 is a little over a tenth
    for call in (
        ops.voxelization,
        torch.compile(ops.voxelization, fullgraph=True, backend="eager"),
    ):
        assert call(point, [0.1] * 3, [0, 0, 0, 1, 1, 1], -1).tolist() == [[4, 4, 4]]


@pytest.mark.usefixtures("ops")
def test_the_voxelization_kernels_fill_the_callers_buffers():
    kernels, grid = import_module("mmcv._ext"), [torch.tensor(x).float() for x in GRID]
    voxels, coords, counts = torch.zeros(3, 2, 4), torch.zeros(3, 3).int(), torch.zeros(3).int()
    buffers = voxels, coords, counts, (used := torch.tensor(0))
    kernels.hard_voxelize_forward(SCAN, *grid, *buffers, max_points=2, max_voxels=3, NDim=3)
    assert (used, counts.tolist()) == (2, [2, 1, 0])
    assert_is(voxels[:2], VOXELS)
    assert_is(coords[:2], CELLS[[0, 2]])
    kernels.dynamic_voxelize_forward(SCAN, *grid, cells := torch.zeros_like(CELLS), NDim=3)
    assert_is(cells, CELLS)
    with pytest.raises(ValueError, match="NDim must be 3, got 2"):
        kernels.dynamic_voxelize_forward(SCAN, *grid, cells, NDim=2)
