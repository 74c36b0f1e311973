"""mmcv's calls, against answers from plain loops or worked out on paper."""

import math
from importlib import import_module

import numpy as np
import pytest
import torch

import support as s
import toy_mmcv
from voxops.compat import install


@pytest.fixture
def ops(tmp_path):
    with toy_mmcv.on_path(tmp_path), install():
        yield import_module("mmcv.ops")


def on_line(*xs):
    return torch.tensor([[x, 0.0, 0.0] for x in xs])


def ints(values):
    return torch.tensor(values, dtype=torch.int32)


def assert_is(actual, expected):
    """In type and strides too."""
    expected = expected if isinstance(expected, torch.Tensor) else torch.tensor(expected)
    torch.testing.assert_close(actual, expected, check_stride=True)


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


SCAN = torch.tensor([[2.5, 1.5, 0.5, 7], [9, 0, 0, 8], [0.5, 0.5, 1.5, 9], [2.1, 1.1, 0.1, 10]])
GRID = [1, 1, 1], [0, 0, 0, 3, 2, 2]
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


def test_boxes_stand_on_their_z(ops):
    boxes = torch.tensor([[[0, 0, 0, 4, 1, 2, math.pi / 4], [0, 0, 1, 9, 9, 2, 0]]])
    points = torch.tensor([[[1, 1, 0], [1, 1, 1.5], [1, -1, 1.5], [0, 0, -0.5], [0, 0, math.nan]]])
    inside = ints([[[1, 0], [1, 1], [0, 1], [0, 0], [0, 0]]])
    assert_is(ops.points_in_boxes_part(points, boxes), ints([[0, 0, 1, -1, -1]]))
    assert_is(ops.points_in_boxes_all(points, boxes), inside)
    assert_is(ops.points_in_boxes_cpu(points.double(), boxes), inside.mT.contiguous().mT)


def test_roi_pooling_flags_empty_boxes(ops):
    boxes = torch.tensor([[[0.0, 0, 0, 3, 1, 1, 0], [9, 9, 9, 1, 1, 1, 0]]])
    features = torch.tensor([[[7.0], [8], [9]]])
    pooled, empty = ops.RoIPointPool3d(3)(on_line(0, 5, 1)[None], features, boxes)
    assert pooled.tolist() == [[[[0, 0, 0, 7], [1, 0, 0, 9], [0, 0, 0, 7]], [[0] * 4] * 3]]
    assert_is(empty, ints([[0, 1]]))
    assert_is(ops.RoIPointPool3d(3)(on_line(0, 5, 1)[None], features, boxes[:, :, None])[0], pooled)


# A bar along the diagonal, and a smaller box within it. With both yaws negated, they are apart.
DIAGONAL = torch.tensor([[0, 0, 8, 1, math.pi / 4], [2, 2, 2, 0.5, math.pi / 4]])


def test_rotated_iou(ops):
    assert_is(ops.box_iou_rotated(DIAGONAL, DIAGONAL), [[1, 1 / 8], [1 / 8, 1]])
    assert_is(ops.box_iou_rotated(DIAGONAL, DIAGONAL.flip(0), "iof", True), [1 / 8, 1])
    assert_is(ops.box_iou_rotated(DIAGONAL, DIAGONAL, clockwise=False), torch.eye(2))
    with pytest.raises(ValueError, match="mode must be 'iou' or 'iof', got 'area'"):
        ops.box_iou_rotated(DIAGONAL, DIAGONAL, "area")


def test_iou3d_takes_z_for_the_centre(ops):
    tall, short = torch.tensor([[[0.0, 0, 0, 2, 2, 4, 0]], [[1, 0, 2, 2, 2, 2, 0]]])
    assert_is(ops.boxes_overlap_bev(tall, short), [[2.0]])
    assert_is(ops.boxes_iou3d(tall, short), [[2 / (16 + 8 - 2)]])


def test_iou3d_has_the_gradient_of_its_heights_and_volumes(ops):
    tall = torch.tensor([[0.0, 0, 0, 2, 2, 4, 0]], requires_grad=True)
    others = [[1, 0, 2, 2, 2, 2, 0], [1, 0, 9, 2, 2, 2, 0], [0] * 7, [math.nan] * 7]
    others = torch.tensor(others, requires_grad=True)
    iou = ops.boxes_iou3d(tall, others)
    s.assert_same_bits(iou.detach(), ops.boxes_iou3d(tall.detach(), others.detach()))
    iou.sum().backward()
    # An area of 2 and a height of 1 are shared, of volumes 16 and 8.
    by_height, by_volume = 2 * 24 / 22**2, -2 / 22**2
    for boxes, z, volume in ((tall, by_height, (8, 8, 4)), (others, -by_height, (4, 4, 4))):
        dx, dy, dz = (by_volume * side for side in volume)
        assert_is(boxes.grad[0], [0, 0, z, dx, dy, dz + by_height / 2, 0])
    assert not others.grad[1:3].any()


BEV = [0, 1, 3, 4, 6]
each_loss = pytest.mark.parametrize(
    ("name", "columns"), [("diff_iou_rotated_2d", BEV), ("diff_iou_rotated_3d", [*range(7)])]
)


def test_the_differentiable_ious_pair_boxes_and_take_z_for_the_centre(ops):
    a = torch.tensor([[[1.0, 0, 0, 4, 2, 4, 0]], [[0, 0, 0, 8, 1, 1, math.pi / 4]]])
    b = torch.tensor([[[0.0, 0, 2, 4, 2, 2, 0, 9]], [[2, 2, 0, -2, -0.5, 1, math.pi / 4, 9]]])
    flat = ops.diff_iou_rotated_2d(box1=a.requires_grad_()[..., BEV], box2=b[..., BEV])
    assert_is(flat, [[0.6], [1 / 8]])
    assert_is(torch.autograd.grad(flat[0], a)[0][0, 0, 0], -0.32)
    assert_is(ops.diff_iou_rotated_3d(box3d1=a, box3d2=b), [[6 / (32 + 16 - 6)], [1 / 8]])


@each_loss
def test_the_differentiable_ious_match_finite_differences(ops, name, columns):
    boxes = torch.rand(2, 2, 4, 7, dtype=torch.float64) + torch.tensor([0, 0, 0, 1, 1, 1, 0])
    boxes[..., 6] *= 2 * math.pi
    a, b = (part[..., columns].requires_grad_() for part in boxes)
    assert (getattr(ops, name)(a, b) > 0).all()
    assert torch.autograd.gradcheck(getattr(ops, name), (a, b))


@each_loss
@s.each_float
def test_the_differentiable_ious_stay_finite(ops, name, columns, dtype):
    box = torch.tensor([0.0, 0, 0, 4, 2, 2, 0])
    others = box.repeat(1, 5, 1)  # identical, touching at a side, at a corner, disjoint, and empty
    others[0, 1:4, :2], others[0, 4, 3:6] = torch.tensor([[4, 0], [4, 2], [9, 9]]), 0
    pair = [boxes[..., columns].to(dtype) for boxes in (box.expand_as(others), others)]
    iou, *grads = s.with_gradients(getattr(ops, name), pair, torch.ones(1, 5, dtype=dtype))
    assert_is(iou, torch.tensor([[1, 0, 0, 0, 0]], dtype=dtype))
    assert all(grad.isfinite().all() and not grad[0, 3:].any() for grad in grads)


@each_loss
def test_the_differentiable_ious_need_two_batches_alike(ops, name, columns):
    boxes, iou = torch.ones(2, 3, len(columns), requires_grad=True), getattr(ops, name)
    iou(boxes[:, :0], boxes[:, :0]).sum().backward()
    assert not boxes.grad.any()
    for other in (boxes.transpose(0, 1), boxes[0], torch.ones(2, 3, 12 - len(columns))):
        with pytest.raises(ValueError, match=rf"^{name}: \w+2 must have shape \(B, N, "):
            iou(boxes, other)


def test_two_negative_sides_span_the_same_rectangle(ops):
    signs = torch.tensor([[1, 1], [-1, -1], [-1, 1]])
    flat = torch.cat([torch.zeros(3, 2), signs * torch.tensor([4, 2]), torch.ones(3, 1)], 1)
    boxes, scores = torch.ones(3, 7), torch.tensor([3.0, 2, 1])
    boxes[:, [0, 1, 3, 4, 6]] = flat
    assert_is(ops.box_iou_rotated(flat[:1], flat), [[1.0, 1, 0]])
    assert_is(ops.boxes_iou3d(boxes[:1], boxes), [[1.0, 1, 0]])
    assert_is(ops.boxes_overlap_bev(boxes[:1], boxes), [[8.0, 8, 8]])
    assert_is(ops.nms_rotated(flat, scores, 0.5)[1], [0, 2])
    assert_is(ops.nms3d(boxes, scores, 0.5), [0, 2])
    assert boxes[:, 3].tolist() == flat[:, 2].tolist() == [4, -4, -4]


def test_extra_columns_and_surplus_aligned_rows_are_ignored(ops):
    scores = torch.tensor([0.25, 0.5])
    scored = torch.cat([DIAGONAL, scores[:, None]], 1)
    assert_is(ops.box_iou_rotated(scored, scored, clockwise=False), torch.eye(2))
    assert_is(ops.box_iou_rotated(DIAGONAL[:1], DIAGONAL, aligned=True), [1.0])
    assert_is(ops.nms_rotated(scored, scores, 0.1)[0], scored[1:, [0, 1, 2, 3, 4, 5, 5]])
    moving = torch.tensor([[0.0, 0, 0, 4, 1, 1, 1.5, 7, 8], [0, 0, 0, 4, 1, 1, 0, 9, 9]])
    assert_is(ops.nms3d_normal(moving, scores, 0.9), [1])
    assert_is(ops.boxes_overlap_bev(moving[1:], moving[1:]), [[4.0]])


@pytest.mark.parametrize("shape", [(0,), (0, 4), (0, 7)])
def test_no_boxes_may_have_any_shape(ops, shape):
    none = torch.zeros(shape)
    assert ops.box_iou_rotated(none, DIAGONAL).shape == (0, 2)
    assert ops.boxes_overlap_bev(torch.ones(2, 7), none).shape == (2, 0)
    assert [len(part) for part in ops.nms_rotated(none, torch.zeros(0), 0.5)] == [0, 0]


@pytest.mark.parametrize("scores", [ints([1, 3, 2]), torch.tensor([0, 2, 1]) + 2**60])
def test_scores_may_be_integers(ops, scores):
    boxes = torch.tensor([[x, 0.0, 1, 1, 1, 1, 0] for x in (-4, -8, -8)])
    assert_is(ops.nms3d(boxes, scores, 0.5), [1, 0])
    assert_is(ops.nms3d_normal(boxes, scores[:, None], 0.5), [[1], [0]])
    assert_is(ops.nms_rotated(boxes[:, :5], scores, 0.5)[1], [1, 0])
    assert_is(ops.nms(boxes[:, :4], scores, 0.9, 0), [1, 0])


def test_nms3d_ignores_heights_and_nms3d_normal_yaws_too(ops):
    boxes = torch.tensor([[0, 0, 0, 4, 1, 1, 0], [0, 0, 9, 4, 1, 1, 0], [0, 0, 0, 4, 1, 1, 1.5]])
    scores = torch.tensor([0.1, 0.2, 0.3])
    assert_is(ops.nms3d(boxes, scores, 0.5), [2, 1])
    assert_is(ops.nms3d_normal(boxes, scores, 0.5), [2])
    assert_is(ops.nms3d_normal(boxes, scores, 1), [2, 1, 0])


def test_rotated_nms_returns_scored_boxes_as_they_came(ops):
    scores = torch.tensor([0.25, 0.5])
    scored = torch.cat([DIAGONAL, scores[:, None]], 1)
    for options, expected in (
        ({}, [1]),
        ({"clockwise": False}, [1, 0]),
        ({"labels": torch.tensor([3, 3])}, [1]),
        ({"labels": torch.tensor([3.0, 4.0])}, [1, 0]),
    ):
        dets, kept = ops.nms_rotated(DIAGONAL, scores, 0.1, **options)
        assert_is(kept, expected)
        assert_is(dets, scored[expected])


def test_rotated_nms_of_nothing_gives_empty_tensors(ops):
    dets, kept = ops.nms_rotated(torch.zeros(0, 5), torch.zeros(0), 0.5)
    assert (dets.shape, kept.shape, kept.dtype) == ((0, 6), (0,), torch.int64)


@pytest.mark.parametrize("offset", [0, 1])
def test_axis_aligned_nms_equals_a_plain_loop(ops, offset):
    low = torch.randint(12, (150, 2))
    boxes, scores = torch.cat([low, low + torch.randint(1, 7, (150, 2))], 1), torch.rand(150)
    pixels = [
        {(x, y) for x in range(x1, x2 + offset) for y in range(y1, y2 + offset)}
        for x1, y1, x2, y2 in boxes.tolist()
    ]
    expected = []
    for i in scores.argsort(descending=True).tolist():
        if all(2 * len(pixels[i] & pixels[j]) <= len(pixels[i] | pixels[j]) for j in expected):
            expected.append(i)
    for dtype in (torch.float32, torch.float64):
        given = boxes.to(dtype)
        assert_is(ops.nms(given, scores, iou_threshold=0.5, offset=offset), expected)
        assert torch.equal(given, boxes)


@s.each_float
@pytest.mark.parametrize(
    ("kind", "box", "near_copy"),
    [
        ("nms", [1000, 8, 1024, 32], [1004, 8, 1024, 32]),
        ("nms_rotated", [1000, 8, 32, 32, 0], [1004, 8, 32, 32, 0]),
    ],
)
def test_batched_nms_keeps_classes_apart_without_moving_their_boxes(
    ops, dtype, kind, box, near_copy
):
    boxes = torch.tensor([box] * 80 + [near_copy], dtype=dtype)
    scores, classes = torch.arange(81, 0, -1).to(dtype), torch.arange(81).clamp(max=79)
    config = {"type": kind, "iou_threshold": 0.5, "split_thr": 10}
    dets, kept = ops.batched_nms(boxes, scores, classes, config)
    assert_is(kept, torch.arange(80))
    assert_is(dets, torch.cat([boxes, scores[:, None]], 1)[:80])
    assert len(config) == 3


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({"iou_threshold": 0.5}, [3, 2, 1]),
        ({"iou_thr": 0.5, "max_num": 2}, [3, 2]),
        ({"iou_threshold": 0.5, "class_agnostic": True}, [3, 2]),
        ({"iou_threshold": 0.5, "score_threshold": 0.25}, [3, 2]),
        ({"iou_threshold": 0.1, "offset": 1}, [3, 1]),
    ],
)
def test_batched_nms_takes_mmcvs_options(ops, config, expected):
    boxes = torch.tensor([[-2.0, -2, -1, -1]] * 4)
    boxes[2, ::2] += 1
    scores, classes = torch.tensor([0.125, 0.25, 0.5, 1]), torch.tensor([0.0, 1, 0, 0])
    for kind in ({}, {"type": ops.nms}):
        assert_is(ops.batched_nms(boxes, scores, classes, config | kind)[1], expected)
    assert ops.batched_nms(boxes[:0], scores[:0], classes[:0], config)[0].shape == (0, 5)


@pytest.mark.parametrize(
    ("name", "columns"), [("nms3d", 5), ("nms3d_normal", 5), ("nms_rotated", 7)]
)
def test_one_box_format_does_not_pass_for_another(ops, name, columns):
    with pytest.raises(ValueError, match=rf"{name}: \w+ must have shape \(N, {12 - columns}\)"):
        getattr(ops, name)(torch.ones(2, columns), torch.ones(2), 0.5)
