"""What MMDetection3D compiles for itself: KITTI's rotated IoU, and BEVFusion's two extensions."""

import sys
from importlib import import_module
from types import SimpleNamespace

import numpy as np
import pytest
import shapely
import torch
from shapely import affinity

from voxops.compat import install

ROTATE_IOU = "mmdet3d.evaluation.functional.kitti_utils.rotate_iou"
BEV_POOL = "projects.BEVFusion.bevfusion.ops.bev_pool.bev_pool_ext"
VOXEL_LAYER = "projects.BEVFusion.bevfusion.ops.voxel.voxel_layer"

DONT_CARE = [-1000, -1000, -1, -1, -10]
SIZE, RANGE = [0.5, 1.0, 2.0], [0, -2, -4, 3, 2, 2]


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    """With nothing compiled, on a machine where numba has no GPU."""
    for name in (ROTATE_IOU, BEV_POOL, VOXEL_LAYER):
        tmp_path.joinpath(*name.split(".")[:-1]).mkdir(parents=True)
    (tmp_path / "mmdet3d" / "__init__.py").touch()
    write_module(tmp_path, ROTATE_IOU)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "numba.cuda", SimpleNamespace(is_available=lambda: False))
    yield tmp_path
    for name in list(sys.modules):
        if name.partition(".")[0] in ("mmdet3d", "projects"):
            del sys.modules[name]


def write_module(folder, name):
    folder.joinpath(*name.split(".")).with_suffix(".py").write_text("theirs = True")


def supplied(name):
    with install():
        return import_module(name)


def clockwise_polygons(boxes):
    def polygon(x, y, dx, dy, angle):
        upright = shapely.box(x - dx / 2, y - dy / 2, x + dx / 2, y + dy / 2)
        return affinity.rotate(upright, -angle, use_radians=True)

    return np.array([polygon(*box) for box in boxes.astype(np.float64)])


def random_boxes(count, seed):
    low, high = [-3, 20, 1, 1, -4], [3, 26, 5, 2, 4]
    return np.random.default_rng(seed).uniform(low, high, (count, 5)).astype(np.float32)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("criterion", [-1, 0, 1, 2])
def test_rotated_iou_is_shapelys(criterion, dtype):
    boxes, queries = random_boxes(20, 0), random_boxes(30, 1)
    queries[0] = boxes[0]
    a, b = clockwise_polygons(boxes)[:, None], clockwise_polygons(queries)
    shared = shapely.area(shapely.intersection(a, b))
    areas = shapely.area(a), shapely.area(b)
    divisor = {-1: areas[0] + areas[1] - shared, 0: areas[1], 1: areas[0], 2: 1}[criterion]
    arguments = np.asfortranarray(boxes, dtype), queries.astype(dtype), criterion
    actual = supplied(ROTATE_IOU).rotate_iou_gpu_eval(*arguments)
    assert (shared > 0).sum() > 100
    np.testing.assert_allclose(actual, shared / divisor, rtol=1e-5, atol=1e-5)
    assert (actual.dtype, actual.flags.writeable) == (np.float32, True)  # numba overwrites it


@pytest.mark.parametrize("criterion", [-1, 0, 1, 2])
def test_dont_care_rows_share_nothing(criterion):
    boxes = np.array([DONT_CARE, [1, 20, 4, 2, 0.3], DONT_CARE])
    actual = supplied(ROTATE_IOU).rotate_iou_gpu_eval(boxes, boxes, criterion)
    np.testing.assert_allclose(actual, np.diag([0, 8 if criterion == 2 else 1, 0]), rtol=1e-5)


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (0, 0)])
def test_no_boxes_give_an_empty_matrix(shape):
    actual = supplied(ROTATE_IOU).rotate_iou_gpu_eval(*(random_boxes(n, 0) for n in shape))
    assert (actual.shape, actual.dtype) == (shape, np.float32)


def test_rotated_iou_refuses_3d_boxes():
    with pytest.raises(ValueError, match=r"query_boxes must have shape \(N, 5\), got \(2, 7\)"):
        supplied(ROTATE_IOU).rotate_iou_gpu_eval(random_boxes(2, 0), np.ones((2, 7)))


def test_rotated_iou_is_left_to_a_numba_that_has_a_gpu():
    sys.modules["numba.cuda"].is_available = lambda: True
    assert supplied(ROTATE_IOU).theirs


def test_rotated_iou_is_replaced_if_numba_lacks_cuda_and_only_until_removed():
    sys.modules["numba.cuda"] = None
    assert not hasattr(supplied(ROTATE_IOU), "theirs")
    assert import_module(ROTATE_IOU).theirs


@pytest.mark.parametrize("name", [BEV_POOL, VOXEL_LAYER])
def test_a_compiled_extension_wins(name, checkout):
    write_module(checkout, name)
    assert supplied(name).theirs


def sorted_cells():
    """As BEVFusion passes them: (h, w, d, b) in a grid of (2, 3, 4, 5), and the runs."""
    cells = torch.stack([torch.randint(size, (200,)) for size in (4, 5, 3, 2)], 1)
    distinct, lengths = cells.unique(dim=0, return_counts=True)
    runs = distinct.repeat_interleave(lengths, 0), lengths, lengths.cumsum(0) - lengths
    return [tensor.int() for tensor in runs]


def test_bev_pool_sums_each_cell():
    extension, runs, grid = supplied(BEV_POOL), sorted_cells(), (2, 3, 4, 5)
    x, grad = torch.randn(200, 7, dtype=torch.float64, requires_grad=True), torch.randn(*grid, 7)
    h, w, d, b = runs[0].T
    expected = x.new_zeros(*grid, 7).index_put((b, d, h, w), x, accumulate=True)
    expected.backward(grad)
    actual = extension.bev_pool_forward(x.float(), *runs, torch.tensor(2), *grid[1:])
    torch.testing.assert_close(actual, expected.float())
    assert torch.equal(extension.bev_pool_backward(grad, *runs, *grid), x.grad.float())


def test_bev_pool_refuses_what_does_not_fit():
    extension, runs = supplied(BEV_POOL), sorted_cells()
    with pytest.raises(IndexError, match=r"cells' w must lie in \[0, 4\), got 4"):
        extension.bev_pool_forward(torch.ones(200, 7), *runs, 2, 3, 5, 4)
    with pytest.raises(ValueError, match=r"x must have shape \(N, C\) with N = 200"):
        extension.bev_pool_forward(torch.ones(199, 7), *runs, 2, 3, 4, 5)
    with pytest.raises(ValueError, match=r"grad must have shape \(B, D, H, W, C\)"):
        extension.bev_pool_backward(torch.ones(2, 7, 3, 4, 5), *runs, 2, 3, 4, 5)


def points_and_cells():
    """Each point is well within its cell, which is (-1, -1, -1) if that is outside the grid."""
    cells = torch.randint(-1, 7, (600, 3))
    xyz = (cells + 0.1 + 0.8 * torch.rand(600, 3)) * torch.tensor(SIZE) + torch.tensor(RANGE[:3])
    outside = ((cells < 0) | (cells >= torch.tensor([6, 4, 3]))).any(1, keepdim=True)
    return torch.cat([xyz, torch.rand(600, 2)], 1), cells.masked_fill(outside, -1).int()


def voxel_buffers(rows):
    return torch.zeros(rows, 2, 5), torch.zeros(rows, 3).int(), torch.zeros(rows).int()


@pytest.mark.parametrize("max_voxels", [10, 100])
def test_hard_voxelize_gives_x_first(max_voxels):
    (points, cells), members = points_and_cells(), {}
    for row, cell in enumerate(cells.tolist()):
        members.setdefault(tuple(cell), []).append(row)
    kept = [(cell, rows[:2]) for cell, rows in members.items() if cell[0] >= 0][:max_voxels]
    expected, actual = voxel_buffers(max_voxels), voxel_buffers(max_voxels)
    for voxel, (cell, rows) in enumerate(kept):
        expected[0][voxel, : len(rows)] = points[rows]
        expected[1][voxel], expected[2][voxel] = torch.tensor(cell), len(rows)
    used = supplied(VOXEL_LAYER).hard_voxelize(points, *actual, SIZE, RANGE, 2, max_voxels, 3, True)
    assert used == len(kept)
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def test_hard_voxelize_writes_nothing_if_a_buffer_does_not_fit():
    voxels, coords, counts = voxel_buffers(10)
    arguments = points_and_cells()[0], voxels, coords, counts[:9], SIZE, RANGE, 2, 10
    with pytest.raises(ValueError, match=r"counts must have shape \(10,\)"):
        supplied(VOXEL_LAYER).hard_voxelize(*arguments, 3, True)
    with pytest.raises(ValueError, match="NDim must be 3"):
        supplied(VOXEL_LAYER).hard_voxelize(*arguments, 2, True)
    assert not voxels.any()


def test_dynamic_voxels_and_their_means():
    extension, (points, cells) = supplied(VOXEL_LAYER), points_and_cells()
    extension.dynamic_voxelize(points, coords := torch.zeros_like(cells), SIZE, RANGE, 3)
    assert torch.equal(coords, cells)

    means, voxels, *saved = extension.dynamic_point_to_voxel_forward(points, coords, "mean")
    assert torch.equal(voxels, cells.unique(dim=0)[1:])
    members = (voxels[:, None] == cells).all(2).float()
    shares = members / members.sum(1, keepdim=True)
    torch.testing.assert_close(means, shares @ points)
    grad, result = torch.randn_like(means), torch.zeros_like(points)
    extension.dynamic_point_to_voxel_backward(result, grad, points, means, *saved, "mean")
    torch.testing.assert_close(result, shares.T @ grad)


@pytest.mark.parametrize("reduce", ["max", "mean"])
@pytest.mark.parametrize("count", [0, 3])
def test_no_point_in_the_grid_gives_no_voxel_and_no_gradient(reduce, count):
    extension, points = supplied(VOXEL_LAYER), torch.rand(count, 4)
    outside = torch.full((count, 3), -1, dtype=torch.int32)
    reduced, voxels, *saved = extension.dynamic_point_to_voxel_forward(points, outside, reduce)
    assert (reduced.shape, voxels.shape) == ((0, 4), (0, 3))
    grad = torch.ones_like(points)
    extension.dynamic_point_to_voxel_backward(grad, reduced, points, reduced, *saved, reduce)
    assert not grad.any()
