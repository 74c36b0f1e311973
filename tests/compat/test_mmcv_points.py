"""mmcv's sampling, searches and gathers, with its own conventions."""

import math

import numpy as np
import pytest
import torch

from mmcv_results import DIAGONAL, GRID, SCAN, assert_is, ints, on_line


def test_sampling(ops):
    points = on_line(0, 1, 10, 4, 8)[None].requires_grad_()
    assert_is(ops.furthest_point_sample(points, 4), ints([[0, 2, 3, 4]]))
    distances = torch.cdist(points, points)
    assert_is(ops.furthest_point_sample_with_dist(distances, 4), ints([[0, 2, 3, 4]]))


def test_ball_query_takes_the_inner_radius_first(ops):
    points, centers = on_line(0.5, 1, 0, 2, 1.5)[None], on_line(0, 9)[None]
    assert_is(ops.ball_query(1, 2, 4, points, centers), ints([[[1, 2, 4, 1], [0, 0, 0, 0]]]))


def test_stacked_ball_query_counts_within_each_sample(ops):
    points, centers = on_line(0, 5, 5, 0, 0.5), on_line(5, 0, 0, 9)
    found = ops.ball_query(0, 1, 3, points, centers, ints([2, 0, 3]), ints([1, 1, 2]))
    assert_is(found, ints([[1, 1, 1], [-1, 0, 0], [1, 2, 1], [-1, 0, 0]]))


@pytest.mark.parametrize(
    ("counts", "error", "message"),
    [
        (ints([1, 1]), ValueError, r"must share out center_xyz's 3 rows, got \[1, 1\]"),
        (ints([4, -1]), ValueError, "must share out center_xyz's 3 rows"),
        (ints([3]), ValueError, r"center_xyz_batch_cnt must have shape \(2,\)"),
        (torch.tensor([1.0, 2.0]), TypeError, "must be int32 or int64"),
    ],
)
def test_counts_must_fit_their_stack(ops, counts, error, message):
    with pytest.raises(error, match=message):
        ops.ball_query(0, 1, 3, on_line(0, 1), on_line(0, 1, 2), ints([1, 1]), counts)


def test_knn_puts_the_neighbours_before_the_queries(ops):
    points, queries = torch.randn(2, 30, 3), torch.randn(2, 7, 3)
    expected = torch.cdist(points.double(), queries.double()).argsort(1)[:, :4].int()
    assert_is(ops.knn(4, points, queries), expected)
    assert_is(ops.knn(4, points.mT.contiguous(), queries.mT.contiguous(), True), expected)
    assert ops.knn(1, points).tolist() == [[list(range(30))]] * 2


def test_three_nn_takes_the_targets_first_and_has_no_gradient(ops):
    distances, indices = ops.three_nn(on_line(3)[None].requires_grad_(), on_line(0, 5)[None])
    assert_is(distances, [[[2, 3, math.inf]]])
    assert_is(indices, ints([[[1, 0, 0]]]))
    assert not distances.requires_grad


def assert_same_with_gradients(actual, expected, inputs):
    assert_is(actual, expected.contiguous())
    grad = torch.randn_like(expected)
    actual -= 1  # as MMDetection3D's groupers do
    torch.testing.assert_close(*(torch.autograd.grad(y, inputs, grad) for y in (actual, expected)))


@pytest.mark.parametrize(
    ("name", "shape"), [("gather_points", [6]), ("grouping_operation", [6, 4])]
)
def test_gathering(ops, name, shape):
    features, indices = torch.randn(2, 5, 9).requires_grad_(), torch.randint(9, (2, *shape)).int()
    expected = torch.stack([features[b][:, indices[b]] for b in range(2)])
    assert_same_with_gradients(getattr(ops, name)(features, indices), expected, features)


def test_stacked_grouping(ops):
    features, indices = torch.randn(5, 4).requires_grad_(), ints([[1, 0], [0, 0], [2, 2], [0, 1]])
    counts = ints([2, 0, 3]), ints([1, 1, 2])
    rows = features[[1, 0]], torch.zeros(2, 4), features[[4, 4]], features[[2, 3]]
    grouped = ops.grouping_operation(features, indices, *counts)
    assert_same_with_gradients(grouped, torch.stack(rows).mT, features)


@pytest.mark.parametrize("stray", [-1, 2, 5, 2**31 - 1])
def test_stacked_grouping_gives_zeros_outside_the_sample(ops, stray):
    features, indices = torch.randn(4, 3).requires_grad_(), ints([[1, stray], [stray, 0]])
    grouped = ops.grouping_operation(features, indices, ints([2, 2]), ints([1, 1]))
    rows = features[[1, 0, 0, 2]] * torch.tensor([[1], [0], [0], [1]])
    assert_same_with_gradients(grouped, rows.view(2, 2, 3).mT, features)


def test_points_that_the_counts_leave_over_are_ignored(ops):
    points, counts = on_line(5, 0, 5, 0), (ints([1, 2]), ints([0, 1]))
    assert_is(ops.ball_query(0, 1, 2, points, on_line(0), *counts), ints([[0, 0]]))
    assert ops.grouping_operation(points + 1, ints([[1, 2]]), *counts)[0, 0].tolist() == [6, 0]


def test_stacks_give_what_their_samples_do_one_by_one(ops):
    counts = torch.randint(30, (2, 20)).int() * (torch.rand(2, 20) < 0.8)
    points, centers = (torch.rand(int(count.sum()), 3) for count in counts)
    expected = []
    for cloud, queries in zip(*map(torch.split, (points, centers), counts.tolist()), strict=True):
        for near in (queries[:, None] - cloud).square().sum(2) < 0.3**2:
            hits = near.nonzero()[:, 0].tolist()
            expected.append((hits + hits[:1] * 4)[:4] or [-1, 0, 0, 0])
    assert_is(ops.ball_query(0, 0.3, 4, points, centers, *counts), ints(expected))


def test_stacks_on_another_device_are_never_read_by_the_host(ops):
    with torch.device("meta"):  # its tensors have no values to read
        points, counts = torch.empty(9, 3), torch.empty(4, dtype=torch.int32)
    found = ops.ball_query(0, 1, 2, points, points, counts, counts)
    assert ops.grouping_operation(points, found, counts, counts).shape == (9, 3, 2)


def test_stacks_may_have_no_samples(ops):
    none, points = ints([]), torch.zeros(0, 3)
    assert (found := ops.ball_query(0, 1, 2, points, points, none, none)).shape == (0, 2)
    assert ops.grouping_operation(points, found, none, none).shape == (0, 3, 2)


@pytest.mark.parametrize("name", ["gather_points", "grouping_operation", "three_interpolate"])
@pytest.mark.parametrize("in_inference_mode", [False, True])
def test_arguments_may_change_in_place_before_the_backward_pass(ops, name, in_inference_mode):
    leaf = torch.randn(1, 1, 3, requires_grad=True)
    with torch.inference_mode(in_inference_mode):
        buffers = [ints([[[[2, 0, 2]]]] * 2), torch.ones(2, 1, 1, 3)]
    features, others = leaf.clone(), [buffer[0] for buffer in buffers]
    result = getattr(ops, name)(features, *others[: 2 if name == "three_interpolate" else 1])
    features.zero_()
    with torch.inference_mode(in_inference_mode):
        for buffer in buffers:
            buffer[1] = 0  # the next call's part
    result.sum().backward()
    assert leaf.grad.tolist() == [[[1, 0, 2]]]


@pytest.mark.parametrize("kind", [np.float32, torch.tensor, lambda x: torch.tensor([x]).float()])
def test_numbers_may_be_numpy_values_and_tensors(ops, kind):
    points, boxes = on_line(0, 1, 5)[None], torch.tensor([[0.0, 0, 0, 1, 1, 1, 0]] * 2)
    assert ops.furthest_point_sample(points, kind(2)).tolist() == [[0, 2]]
    assert ops.ball_query(kind(0), kind(2), kind(2), points, points[:, :1]).tolist() == [[[0, 1]]]
    assert ops.knn(kind(1), points).tolist() == [[[0, 1, 2]]]
    assert ops.nms3d(boxes, torch.tensor([1.0, 2]), kind(0.5)).tolist() == [1]
    assert ops.box_iou_rotated(DIAGONAL, DIAGONAL, "iou", kind(1)).shape == (2,)
    assert ops.voxelization(SCAN, [kind(1)] * 3, GRID[1], kind(2), kind(9))[0].shape == (2, 2, 4)


def test_interpolation(ops):
    features, weights = torch.randn(2, 5, 9).requires_grad_(), torch.rand(2, 6, 3).requires_grad_()
    indices = torch.randint(9, (2, 6, 3)).int()
    expected = torch.stack([(features[b][:, indices[b]] * weights[b]).sum(2) for b in range(2)])
    blended = ops.three_interpolate(features, indices, weights)
    assert_same_with_gradients(blended, expected, (features, weights))
