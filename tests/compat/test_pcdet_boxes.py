"""OpenPCDet's overlaps, NMS, points in boxes and RoI pooling, against Shapely and brute force."""

import math
from collections import defaultdict

import pytest
import shapely
import torch
from shapely import affinity

import toy_pcdet
from toy_pcdet import dirty, dirty_ints, zero_ints


@pytest.fixture(scope="module")
def iou(tmp_path_factory):
    return toy_pcdet.extension(tmp_path_factory, "iou")


@pytest.fixture(scope="module")
def roiaware(tmp_path_factory):
    return toy_pcdet.extension(tmp_path_factory, "roiaware")


@pytest.fixture(scope="module")
def roipoint(tmp_path_factory):
    return toy_pcdet.extension(tmp_path_factory, "roipoint")


def random_boxes(*shape):
    return torch.rand(*shape, 7) * torch.tensor([6, 6, 2, 3, 2, 2, 9]) + torch.tensor(
        [-3, -3, -1, 1, 1, 1, -4]
    )


def random_points(*shape):
    return (torch.rand(*shape, 3) - 0.5) * torch.tensor([8, 8, 4])


def outline(box):
    x, y, _, length, width, _, yaw = box.tolist()
    upright = shapely.box(x - length / 2, y - width / 2, x + length / 2, y + width / 2)
    return affinity.rotate(upright, yaw, use_radians=True)


def overlaps(a, b, measure):
    pairs = [(outline(p), outline(q)) for p in a for q in b]
    values = [(p & q).area / ((p | q).area if measure == "iou" else 1) for p, q in pairs]
    return torch.tensor(values).view(len(a), len(b))


def in_box_frame(points, boxes):
    """(N, 3) and (T, 7) to (T, N, 3), in float64."""
    boxes = boxes.double()[:, None]
    x, y, z = (points.double() - boxes[..., :3]).unbind(2)
    turned = torch.complex(x, y) * torch.exp(-1j * boxes[..., 6])
    return torch.stack([turned.real, turned.imag, z], 2)


def inside(points, boxes, margin):
    local, half = in_box_frame(points, boxes).abs(), boxes.double()[:, None, 3:6] / 2
    return (local[..., :2] < half[..., :2] + margin).all(2) & (local[..., 2] <= half[..., 2])


@pytest.mark.parametrize(
    ("entry", "measure", "aligned"),
    [
        ("boxes_overlap_bev_gpu", "area", False),
        ("boxes_aligned_overlap_bev_gpu", "area", True),
        ("paired_boxes_overlap_bev_gpu", "area", True),
        ("boxes_iou_bev_gpu", "iou", False),
        ("boxes_iou_bev_cpu", "iou", False),
        ("boxes_aligned_iou_bev_cpu", "iou", True),
    ],
)
def test_overlaps(iou, entry, measure, aligned):
    a, b = random_boxes(14).requires_grad_(), random_boxes(14 if aligned else 9)
    expected = overlaps(a, b, measure)
    expected = expected.diagonal()[:, None] if aligned else expected
    getattr(iou, entry)(a, b, out := dirty(*expected.shape))
    torch.testing.assert_close(out, expected)
    assert torch.equal(out == 0, expected == 0)  # pasting objects tests for exactly 0
    assert 0 < out.count_nonzero() < out.numel()
    assert not out.requires_grad


def test_a_batchs_padding_overlaps_nothing(iou):
    boxes = torch.tensor([[0.0] * 7, [0, 0, 0, 2, 2, 2, 0]])
    iou.boxes_iou_bev_gpu(boxes, boxes, out := dirty(2, 2))
    assert out.tolist() == [[0, 0], [0, 1]]


@pytest.mark.parametrize("count", [0, 40])
@pytest.mark.parametrize("entry", ["nms_gpu", "nms_normal_gpu"])
def test_nms(iou, entry, count):
    boxes, keep = random_boxes(count), dirty(count, dtype=torch.int64)
    seen = boxes * torch.tensor([1] * 6 + [entry == "nms_gpu"])
    expected, too_close = [], overlaps(seen, seen, "iou") > 0.2
    for row in range(count):
        expected += [] if too_close[row, expected].any() else [row]
    assert keep[: getattr(iou, entry)(boxes, keep, 0.2)].tolist() == expected


def test_points_in_boxes(roiaware):
    points, boxes = random_points(2, 300), random_boxes(2, 5)
    roiaware.points_in_boxes_gpu(boxes, points, first := dirty_ints(2, 300))
    for cloud, own, actual in zip(points, boxes, first, strict=True):
        holders = [column.nonzero()[:, 0].tolist() for column in inside(cloud, own, 1e-5).T]
        assert actual.tolist() == [min(found, default=77) for found in holders]
        roiaware.points_in_boxes_cpu(own, cloud, mask := dirty_ints(5, 300))
        assert torch.equal(mask, inside(cloud, own, 1e-2).int())


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize("side", [-1, 1])
def test_only_the_side_faces_have_margins(roiaware, roipoint, axis, side):
    box, points = torch.tensor([[0.0, 0, 0, 2, 2, 2, 0]]), torch.zeros(5, 3)
    points[:, axis] = side * (1 + torch.tensor([0, 8e-6, 1.2e-5, 8e-3, 1.2e-2]))
    on_gpu, on_cpu = (1, 1) if axis == 2 else (2, 4)

    roiaware.points_in_boxes_cpu(box, points, mask := dirty_ints(1, 5))
    assert mask.tolist() == [[1] * on_cpu + [0] * (5 - on_cpu)]
    roiaware.points_in_boxes_gpu(box[None], points[None], first := dirty_ints(1, 5))
    assert first.tolist() == [[0] * on_gpu + [77] * (5 - on_gpu)]

    numbers, out = torch.arange(5.0)[:, None], dirty(1, 1, 5, 4)
    roipoint.forward(points[None], box[None], numbers[None], out, zero_ints(1, 1))
    assert out[0, 0, :, 3].max() == on_gpu - 1
    lists = pool(roiaware, box, points, numbers, (3, 3, 3), 9, 0)[2]
    assert lists[0][tuple(1 + side * (each == axis) for each in range(3))][0] == on_gpu


def test_roipoint_pooling(roipoint):
    points, features, boxes = random_points(2, 150), torch.randn(2, 150, 2), random_boxes(2, 6)
    boxes[1, 2, 0] = 50
    roipoint.forward(points, boxes, features, out := dirty(2, 6, 8, 5), empty := dirty_ints(2, 6))
    for b in range(2):
        for m, held in enumerate(inside(points[b], boxes[b], 1e-5)):
            rows = torch.cat([points[b], features[b]], 1)[held]
            assert torch.equal(out[b, m], rows.repeat(8, 1)[:8] if len(rows) else dirty(8, 5))
            assert empty[b, m] == (77 if len(rows) else 1)


def pool(roiaware, boxes, points, features, grid, slots, mode):
    shape = len(boxes), *grid, features.shape[1]
    out, argmax, lists = torch.zeros(shape), zero_ints(*shape), zero_ints(*shape[:4], slots)
    roiaware.forward(boxes, points, features, argmax, lists, out, mode)
    return out, argmax, lists


@pytest.mark.parametrize("mode", [0, 1], ids=["max", "mean"])
@pytest.mark.parametrize("count", [0, 900])
def test_roiaware_pooling_and_its_gradient(roiaware, mode, count):
    grid, points, boxes = (3, 2, 4), random_points(count) / 2, random_boxes(4)
    features = torch.randint(-4, 2, (count, 3)).float()  # with ties, and negative maxima
    members = defaultdict(list)
    places = (in_box_frame(points, boxes) / boxes[:, None, 3:6] + 0.5) * torch.tensor(grid)
    for box, point in inside(points, boxes, 1e-5).nonzero().tolist():
        members[(box, *places[box, point].long().tolist())].append(point)
    assert not count or max(map(len, members.values())) > 3

    out, argmax, lists = pool(roiaware, boxes, points, features, grid, 4, mode)
    leaf = features.double().requires_grad_()
    expected, winners = torch.zeros(out.shape).double() + 0 * leaf.sum(), torch.full(out.shape, -1)
    for cell, rows in members.items():
        kept = torch.tensor(rows[:3])
        assert lists[cell].tolist() == [len(kept), *kept, 0, 0][:4]
        winners[cell] = kept[leaf[kept].argmax(0)]
        expected[cell] = leaf[kept].mean(0) if mode else leaf[winners[cell].tolist(), range(3)]
    assert lists[..., 0].count_nonzero() == len(members)
    torch.testing.assert_close(out, expected.float())
    assert mode or torch.equal(argmax, winners.int())

    grad, grad_features = torch.randn_like(out), torch.ones_like(features)
    roiaware.backward(lists, argmax, grad, grad_features, mode)
    expected.backward(grad.double())
    torch.testing.assert_close(grad_features, leaf.grad.float() + 1)


def test_a_maximum_passes_over_nan_and_minus_infinity(roiaware):
    features = torch.tensor([[math.nan, math.nan, -math.inf], [-2, math.nan, -math.inf]])
    padding = torch.zeros(1, 7)  # which holds the origin, by its margin
    out, argmax, lists = pool(roiaware, padding, torch.zeros(2, 3), features, (1, 1, 1), 4, 0)
    assert (out.flatten().tolist(), argmax.flatten().tolist()) == ([-2, 0, 0], [1, -1, -1])
    roiaware.backward(lists, argmax, torch.ones_like(out), grad := torch.zeros(2, 3), 0)
    assert grad.tolist() == [[0, 0, 0], [1, 0, 0]]


@pytest.mark.parametrize(("N", "M"), [(0, 3), (3, 0), (0, 0)])
def test_no_points_or_no_boxes(iou, roiaware, roipoint, N, M):
    points, boxes = random_points(1, N), random_boxes(1, M)
    iou.boxes_iou_bev_cpu(random_boxes(N), boxes[0], dirty(N, M))
    roiaware.points_in_boxes_cpu(boxes[0], points[0], dirty_ints(M, N))
    roiaware.points_in_boxes_gpu(boxes, points, first := dirty_ints(1, N))
    roipoint.forward(points, boxes, points, dirty(1, M, 4, 6), empty := zero_ints(1, M))
    assert (first.tolist(), empty.tolist()) == ([[77] * N], [[1] * M])
    for mode in (0, 1):
        out, argmax, lists = pool(roiaware, boxes[0], points[0], points[0], (2, 2, 2), 4, mode)
        roiaware.backward(lists, argmax, out + 1, grad := torch.zeros(N, 3), mode)
        assert not any(each.any() for each in (out, lists, grad))


def test_a_buffer_that_does_not_fit_is_named_and_none_is_written(iou, roiaware, roipoint):
    boxes, points, out = random_boxes(1, 2), random_points(1, 9), dirty(1, 2, 4, 6)
    with pytest.raises(ValueError, match=r"empty must have shape \(1, 2\), got \(1, 3\)"):
        roipoint.forward(points, boxes, points, out, zero_ints(1, 3))
    assert (out == 77).all()
    with pytest.raises(TypeError, match=r"boxes_iou_bev_cpu: out must be float16.*got int32"):
        iou.boxes_iou_bev_cpu(boxes[0], boxes[0], zero_ints(2, 2))
    with pytest.raises(ValueError, match="out must be on cpu like the others, got meta"):
        iou.boxes_iou_bev_cpu(boxes[0], boxes[0], dirty(2, 2).to("meta"))
    with pytest.raises(ValueError, match=r"keep must have shape \(2,\)"):
        iou.nms_gpu(boxes[0], zero_ints(1), 0.5)
    with pytest.raises(ValueError, match="mode must be 0 for the maximum or 1 for the mean"):
        pool(roiaware, boxes[0], points[0], points[0], (2, 2, 2), 4, 2)
    with pytest.raises(ValueError, match="lists must have shape"):
        pool(roiaware, boxes[0], points[0], points[0], (2, 2, 2), 0, 0)
