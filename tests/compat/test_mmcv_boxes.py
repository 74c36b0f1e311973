"""mmcv's box tests, overlaps and NMS, with its own conventions."""

import math

import pytest
import torch

import support as s
from mmcv_results import DIAGONAL, assert_is, ints, on_line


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
