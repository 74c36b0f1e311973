"""spconv's voxel generators."""

import numpy as np
import pytest
import torch

from mmcv_results import GRID, SCAN, assert_is, ints
from voxops.compat.spconv import utils
from voxops.compat.spconv.pytorch.utils import PointToVoxel, gather_features_by_pc_voxel_id

VOXELS = torch.stack([SCAN[[0, 3]], torch.stack([SCAN[2], torch.zeros(4)])])
RESULTS = VOXELS, ints([[0, 1, 2], [1, 0, 0]]), ints([2, 1])


def test_tensors():
    generator = PointToVoxel(*GRID, 4, max_num_voxels=9, max_num_points_per_voxel=2)
    assert generator.grid_size == [2, 2, 3]
    torch.testing.assert_close(generator(SCAN), RESULTS)
    assert_is(generator(SCAN, empty_mean=True)[0], SCAN[torch.tensor([[0, 3], [2, 2]])])


@pytest.mark.parametrize(("limit", "expected"), [(9, [0, -1, 1, 0]), (1, [0, -1, -1, 0])])
def test_each_points_voxel(limit, expected):
    """The last point finds its voxel full."""
    *_, ids = PointToVoxel(*GRID, 4, limit, 1).generate_voxel_with_id(SCAN)
    assert_is(ids, expected)
    labels = gather_features_by_pc_voxel_id(torch.tensor([10, 11]), ids, invalid_value=9)
    assert_is(labels, [10 + voxel for voxel in expected])


def test_arrays():
    size, bounds, points = *map(np.array, GRID), SCAN.numpy()[::-1].copy()[::-1]
    options = {"voxel_size": size, "point_cloud_range": bounds, "max_num_points": 2}
    named = utils.VoxelGeneratorV2(**options).generate(points)
    newest = utils.Point2VoxelCPU3d(size, bounds, 4, 9, 2).point_to_voxel(points)
    for results in (
        utils.VoxelGenerator(**options).generate(points),
        [named[key] for key in ("voxels", "coordinates", "num_points_per_voxel")],
        [result.numpy() for result in newest],
    ):
        torch.testing.assert_close([torch.from_numpy(array) for array in results], RESULTS)
    assert utils.VoxelGenerator(**options).grid_size.tolist() == [3, 2, 2]
    assert utils.VoxelGeneratorV2(**options).generate(points, max_voxels=1)["voxel_num"] == 1
