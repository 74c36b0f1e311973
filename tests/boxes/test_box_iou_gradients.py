import math
from functools import partial

import pytest
import torch

import clouds
import support as s
from polygons import hard_pairs, iou_by_shapely
from voxops import box_iou3d, box_iou_bev, reference
from voxops._records.inputs import random_boxes
from voxops.ops.boxes.box_iou import overlap_bev
from voxops.reference.boxes.box_iou import _overlap_bev

each_bev = pytest.mark.parametrize(
    "iou", [box_iou_bev, reference.box_iou_bev], ids=["native", "reference"]
)
each_3d = pytest.mark.parametrize(
    "iou", [box_iou3d, reference.box_iou3d], ids=["native", "reference"]
)
each_wide = pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)


def gradients(iou, a, b, weights=None, aligned=True, **options):
    leaves = a.detach().requires_grad_(), b.detach().requires_grad_()
    result = iou(*leaves, aligned=aligned, differentiable=True, **options)
    return torch.autograd.grad(
        result, leaves, torch.ones_like(result) if weights is None else weights
    )


def differences(iou, a, b, step):
    """Central, for aligned pairs. At a kink they are the mean of its two slopes."""
    steps = step * torch.eye(a.shape[1], dtype=torch.float64)
    of_a = [iou(a + move, b) - iou(a - move, b) for move in steps]
    of_b = [iou(a, b + move) - iou(a, b - move) for move in steps]
    return tuple(torch.stack(columns, 1) / (2 * step) for columns in (of_a, of_b))


def turned(vectors, angles):
    """With the first two columns rotated."""
    x, y, *rest = vectors.unbind(1)
    cos, sin = angles.cos(), angles.sin()
    return torch.stack([x * cos - y * sin, x * sin + y * cos, *rest], 1)


def flush_pairs(count):
    """Upright and on a lattice, so that many sides are flush. Every pair overlaps."""
    places, sizes = torch.randint(2, (2, count, 2)) / 2, torch.randint(1, 5, (2, count, 2))
    yaws = torch.randint(-2, 3, (2, count, 1)).double() * math.pi / 2
    return torch.cat([places, sizes, yaws], -1).unbind()


@each_bev
def test_half_a_shared_length(iou):
    a, b = torch.tensor([[[1.0, 0, 4, 2, 0]], [[0, 0, 4, 2, 0]]])
    assert iou(a, b, differentiable=True).item() == pytest.approx(0.6)
    expected = torch.tensor([[-0.32, 0, 0.04, 0, 0]]), torch.tensor([[0.32, 0, 0.04, 0, 0]])
    torch.testing.assert_close(gradients(iou, a, b, aligned=False), expected)


@s.each_isa
@each_bev
def test_equals_differences_of_shapely(iou):
    a, b = random_boxes(2, 300).double()[..., [0, 1, 3, 4, 6]]
    expected = differences(iou_by_shapely, a, b, 1e-6)
    torch.testing.assert_close(gradients(iou, a, b), expected, rtol=0, atol=1e-5)


@s.each_isa
@each_bev
@each_wide
def test_flush_sides_at_any_angle_and_place(iou, dtype):
    upright = flush_pairs(300)
    expected = differences(iou_by_shapely, *upright, 1e-6)
    angles, place = 6 * torch.rand(300).double() - 3, 50 * torch.rand(300, 2).double()
    moves = torch.cat([place, torch.zeros(300, 2), angles[:, None]], 1)
    a, b = ((turned(boxes, angles) + moves).to(dtype) for boxes in upright)
    for actual, slopes in zip(gradients(iou, a, b), expected, strict=True):
        torch.testing.assert_close(actual.double(), turned(slopes, angles), rtol=0, atol=3e-5)


@s.each_isa
@each_3d
@pytest.mark.parametrize("origin", ["bottom", "center"])
def test_volumes_equal_differences_with_flush_faces_too(iou, origin):
    a, b = random_boxes(2, 200).double()
    for boxes in (a, b):
        boxes[:100, 2] = 0.1 + 0.3 * torch.randint(2, (100,)).double()
        boxes[:100, 5] = 0.3 * torch.randint(2, 6, (100,)).double()
    expected = differences(partial(box_iou3d, origin=origin, aligned=True), a, b, 1e-7)
    torch.testing.assert_close(gradients(iou, a, b, origin=origin), expected, rtol=0, atol=1e-6)


@s.each_isa
@each_3d
@each_wide
@pytest.mark.parametrize("quarters", [0, 1, 2, -1])
def test_identical_boxes_stay(iou, dtype, quarters):
    a = random_boxes(200).to(dtype)
    b = a[:, [0, 1, 2, 4, 3, 5, 6]] if quarters % 2 else a.clone()
    b[:, 6] += quarters * math.pi / 2
    for gradient in gradients(iou, a, b):
        assert gradient.abs().max() < 100 * torch.finfo(dtype).eps


@s.each_isa
@each_3d
@s.each_float
@pytest.mark.parametrize("aligned", [False, True])
def test_what_shares_nothing_gets_zero_whatever_its_weight(iou, dtype, aligned):
    others = [
        [2, 0, 0, 2, 2, 2, 0],
        [2, 2, 0, 2, 2, 2, 0],
        [0, 0, 2, 2, 2, 2, 1],
        [9, 0, 0, 2, 2, 2, 1],
        [0, 0, 0, 0, 2, 2, 0],
        [0, 0, 0, -1, -1, 2, 0],
        [0, 0, 0, math.inf, 2, 2, 0],
        [0, 0, 0, 2, 2, 2, math.nan],
    ]
    a, b = torch.tensor([[[0, 0, 0, 2, 2, 2, 0]] * 8, others], dtype=dtype)
    weights = torch.full((8,) if aligned else (8, 8), math.inf, dtype=dtype)
    assert not torch.stack(gradients(iou, a, b, weights, aligned)).any()


@s.each_isa
@each_wide
def test_hard_pairs_are_finite_and_equal_the_reference(dtype):
    a, b = hard_pairs(5000, dtype)
    ours = gradients(box_iou_bev, a, b)
    for actual, expected in zip(ours, gradients(reference.box_iou_bev, a, b), strict=True):
        assert actual.isfinite().all()
        scale = 1 + expected.abs().amax(1, keepdim=True)
        torch.testing.assert_close(actual / scale, expected / scale, rtol=0, atol=1e-5)


@each_bev
@pytest.mark.parametrize("scale", [1e-300, 1e-160, 1e-100, 1e100, 1e160, 1e300])
def test_extreme_sizes_are_finite(iou, scale):
    boxes = random_boxes(2, 20).double() * torch.tensor([scale] * 6 + [1], dtype=torch.float64)
    assert torch.stack(gradients(iou, *boxes)).isfinite().all()


@pytest.mark.parametrize("overlap", [overlap_bev, _overlap_bev], ids=["native", "reference"])
@pytest.mark.parametrize("measure", ["iou", "iof", "area"])
def test_every_measure_and_number_of_columns(overlap, measure):
    a = random_boxes(3)[:, [0, 1, 3, 4, 6]].double().requires_grad_()
    b = torch.cat([random_boxes(4), torch.ones(4, 2)], 1).double().requires_grad_()
    function = partial(overlap, measure=measure, differentiable=True)
    assert torch.autograd.gradcheck(function, (a, b), fast_mode=True)
    assert torch.autograd.gradgradcheck(function, (a, b), fast_mode=True)


@each_3d
def test_second_derivatives_are_finite_at_kinks_and_beside_invalid_boxes(iou):
    boxes = s.sprinkled(random_boxes(40).round(), s.NON_FINITE, 0.03).requires_grad_()
    (first,) = torch.autograd.grad(
        iou(boxes, boxes, differentiable=True).sum(), boxes, create_graph=True
    )
    assert torch.autograd.grad(first.square().sum(), boxes)[0].isfinite().all()


def test_bits_do_not_depend_on_threads():
    a, b = clouds.boxes_near(clouds.cloud("walk", 1, 500), 700)[0].split([300, 400])
    weights = torch.randn(300, 400)
    s.assert_independent_of_threads(lambda: gradients(box_iou3d, a, b, weights, aligned=False))


def test_a_loss_brings_boxes_to_their_targets():
    targets = random_boxes(50)
    boxes = (targets + 0.15 * torch.randn(50, 7)).requires_grad_()
    for step in range(100):
        gradient, _ = gradients(box_iou3d, boxes, targets)
        boxes = boxes + 0.1 * 0.95**step * gradient
    assert box_iou3d(boxes, targets, aligned=True).mean() > 0.99
