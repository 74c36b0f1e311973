"""DrivingSDK's calls on points and boxes, above all where they differ from mmcv's."""

import math
from collections import UserList
from importlib import import_module

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import support as s
import voxops
from voxops.compat import mx_driving as mx

LINE = torch.tensor([[[x, 0.0, 0.0] for x in (0, 1, 10, 4)]])


def ints(values):
    return torch.tensor(values, dtype=torch.int32)


def test_sampling_and_neighbours():
    assert_close(mx.furthest_point_sampling(point_xyz=LINE, num_points=3), ints([[0, 2, 3]]))
    assert_close(mx.furthest_point_sample_with_dist(torch.cdist(LINE, LINE), 3), ints([[0, 2, 3]]))
    assert_close(mx.knn(2, LINE), ints([[[0, 1, 2, 3], [1, 0, 3, 1]]]))
    expected = torch.tensor([[[0.0, 3, 4]]]), ints([[[3, 1, 0]]])
    assert_close(mx.three_nn(LINE[:, 3:], LINE), expected)


def test_grouping_and_interpolation_have_gradients():
    features, indices = torch.tensor([[[1.0, 10, 100]]], requires_grad=True), ints([[[2, 0, 2]]])
    grouped = mx.group_points(features, indices)
    blended = mx.three_interpolate(features, indices, torch.tensor([[[1.0, 2, 4]]]))
    assert (grouped.tolist(), blended.tolist()) == ([[[[100, 1, 100]]]], [[[502]]])
    (grouped.sum() + blended.sum()).backward()
    assert features.grad.tolist() == [[[1 + 2, 0, 2 + 5]]]


@s.each_float
def test_the_two_point_tests_disagree_on_origin_and_faces(dtype):
    boxes = torch.tensor([[[0, 0, 0, 2, 4, 2, 0]]], dtype=dtype)
    beyond = 1 + torch.finfo(dtype).eps
    points = [[0, 0, -1], [0, 0, 2], [1, 0, 0], [0, -2, 1], [beyond, 0, 0], [0, 0, beyond]]
    points = torch.tensor([points], dtype=dtype)
    assert_close(mx.points_in_box(boxes, points), ints([[0, -1, 0, 0, -1, -1]]))
    assert_close(mx.points_in_boxes_all(boxes, points), ints([[0, 1, 0, 0, 0, 1]])[..., None])
    assert boxes.tolist() == [[[0, 0, 0, 2, 4, 2, 0]]]


def test_a_closed_box_with_no_width_holds_the_points_on_it():
    boxes, points = torch.tensor([[[0.0, 0, 0, 2, 0, 2, 0]]]), torch.eye(3)[None] / 2
    assert mx.points_in_box(boxes, points).tolist() == [[0, -1, 0]]


def test_the_older_point_test_calls_its_points_pt():
    boxes = torch.tensor([[[4.0, 0, 0, 1, 1, 1, 0]]])
    for points in ({"pt": LINE}, {"pts": LINE}):
        assert mx.npu_points_in_box(boxes, **points).tolist() == [[-1, -1, -1, 0]]
    for points in ({}, {"pt": LINE, "pts": LINE}):
        with pytest.raises(TypeError, match=r"^points_in_box: pts must"):
            mx.npu_points_in_box(boxes, **points)


@pytest.mark.parametrize("corners", [[1, 1, 0, 0], [1, 0, 0, 1], [0, 1, 1, 0]])
def test_corners_may_come_in_any_order(corners):
    inner, outer = torch.tensor([[[*corners, 0.0]], [[-1, -1, 2, 2, 0]]])
    assert mx.boxes_overlap_bev(inner, outer).item() == mx.boxes_overlap_bev(outer, inner) == 1


@pytest.mark.parametrize("nms", [mx.nms3d, mx.nms3d_normal])
@pytest.mark.parametrize("dtype", [torch.int64, torch.uint8, torch.bool], ids=str)
def test_nms_sorts_scores_of_any_type(nms, dtype):
    scores = torch.tensor([0, 1, 1]).to(dtype)
    assert nms(torch.ones(3, 7), scores, torch.tensor([0.5])).tolist() == [1]


def test_five_column_overlap_takes_corners_and_rotates_the_other_way():
    bar = torch.tensor([[-4, -0.5, 4, 0.5, math.pi / 4]])
    squares = torch.tensor([[1.75, 1.75, 2.25, 2.25, 0], [1.75, -2.25, 2.25, -1.75, 0]])
    assert_close(mx.boxes_overlap_bev(bar, squares), torch.tensor([[0, 0.25]]))


def test_seven_column_overlaps_rotate_x_toward_y():
    bar = torch.tensor([[0, 0, 0, 8, 1, 1, math.pi / 4]])
    squares = torch.tensor([[2, 2, 9, 0.5, 0.5, 1, 0], [2, -2, 0, 0.5, 0.5, 1, 0]])
    assert_close(mx.boxes_overlap_bev(bar, squares), torch.tensor([[0.25, 0]]))
    assert_close(mx.boxes_iou_bev(bar, squares), torch.tensor([[0.25 / 8, 0]]))
    bev = [0, 1, 3, 4, 6]
    covered = mx.box_iou_rotated(boxes_a=squares[:, bev], boxes_b=bar[:, bev], mode="iof")
    assert_close(covered, torch.tensor([[1.0], [0]]))
    with pytest.raises(ValueError, match=r"boxes_a must have shape \(N, 7\), got \(1, 5\)"):
        mx.boxes_iou_bev(bar[:, bev], squares[:, bev])


@s.each_float
@pytest.mark.parametrize("width", [2, 10])
def test_only_axis_aligned_nms_suppresses_at_the_threshold(dtype, width):
    boxes = torch.tensor([[x, 0, 0, dx, 1, 1, 0] for x, dx in ((0, width), (0, 1), (50, 1))])
    boxes, scores = boxes.to(dtype), torch.tensor([3.0, 2, 1])
    assert mx.nms3d(boxes, scores, 1 / width).tolist() == [0, 1, 2]
    assert mx.nms3d_normal(boxes, scores, 1 / width).tolist() == [0, 2]
    assert mx.nms3d_normal(boxes, scores, 1 / width + 1e-6).tolist() == [0, 1, 2]
    assert mx.nms3d_normal(boxes, scores, 0).tolist() == [0, 2]


SCAN = torch.tensor([[2.5, 1.5, 0.5], [9, 0, 0], [0.5, 0.5, 1.5]])
GRID = [1, 1, 1], [0, 0, 0, 3, 2, 2]


def test_voxelization_is_dynamic_by_default_and_then_gives_z_first():
    assert_close(mx.voxelization(SCAN, *GRID), ints([[0, 1, 2], [-1, -1, -1], [1, 0, 0]]))


@pytest.mark.parametrize(
    ("layout", "coords"), [((), [[2, 1, 0], [0, 0, 1]]), ((True, "ZYX"), [[0, 1, 2], [1, 0, 0]])]
)
def test_hard_voxelization_gives_the_count_first(layout, coords):
    expected = 2, SCAN[[0, 2], None], ints(coords), ints([1, 1])
    assert_close(mx.voxelization(SCAN, *GRID, 1, 9, *layout), expected)
    layer = mx.Voxelization(*GRID, 1, (1, 9), *layout)
    assert layer(SCAN)[0] == 1
    assert_close(layer.eval()(SCAN), expected)


@pytest.mark.parametrize("kind", [list, np.array, torch.tensor, UserList])
def test_pairs_and_grids_may_be_any_sequence(kind):
    layer = mx.Voxelization(*map(kind, GRID), np.int64(1), kind([1, 9]))
    assert (layer(SCAN)[0], layer.eval()(SCAN)[0]) == (1, 2)
    assert mx.Voxelization(*GRID, 1, kind([1, 9])[0]).eval()(SCAN)[0] == 1


@pytest.mark.parametrize(
    ("module", "name", "current"),
    [
        ("common", "three_nn", "three_nn"),
        ("detection", "npu_boxes_overlap_bev", "boxes_overlap_bev"),
        ("detection", "npu_nms3d", "nms3d"),
        ("detection", "npu_nms3d_normal", "nms3d_normal"),
        ("ops.nms3d_on_sight", "npu_nms3d_on_sight", "nms3d_on_sight"),
        ("point", "npu_dynamic_scatter", "dynamic_scatter"),
        ("point", "npu_furthest_point_sampling", "furthest_point_sampling"),
        ("point", "npu_group_points", "group_points"),
        ("point", "Voxelization", "Voxelization"),
        ("preprocess", "npu_points_in_box", "points_in_box"),
        ("preprocess", "npu_points_in_box_all", "points_in_boxes_all"),
    ],
)
def test_older_names_and_modules_give_the_same_functions(module, name, current):
    with voxops.compat.install():
        assert getattr(import_module(f"mx_driving.{module}"), name) is getattr(mx, current)
