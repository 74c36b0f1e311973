import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import clouds
import support as s
from polygons import iou_by_shapely
from voxops import box_iou_bev, nms_bev, reference

BOX = [0.0, 0, 4, 2, 0]


def greedy(too_much, scores):
    kept, beaten = [], torch.zeros(len(scores), dtype=torch.bool)
    for box in sorted(range(len(scores)), key=(-scores).tolist().__getitem__):
        if not beaten[box]:
            kept.append(box)
            beaten |= too_much[box]
    return kept


def test_identical_boxes_are_kept_once_for_each_label():
    boxes, scores = torch.tensor([BOX] * 3), torch.tensor([0.5, 0.9, 0.9])
    assert nms_bev(boxes, scores, 0.5).tolist() == [1]
    assert nms_bev(boxes, scores, 0.5, labels=torch.tensor([2**32, 0, 0])).tolist() == [1, 0]


def test_only_what_is_above_the_threshold_goes():
    boxes = torch.tensor([BOX, [1, 0, 2, 2, 0], [4, 0, 4, 2, 0]])
    assert nms_bev(boxes, torch.ones(3), 0.5).tolist() == [0, 1, 2]
    assert nms_bev(boxes, torch.ones(3), 0).tolist() == [0, 2]


@s.each_isa
@s.each_float
def test_the_order_of_scores(dtype):
    scores = torch.tensor([math.nan, -0.0, -math.inf, 0, -2, math.inf, -1, 3], dtype=dtype)
    assert nms_bev(torch.tensor([BOX] * 8), scores, 1).tolist() == [5, 7, 1, 3, 6, 4, 2, 0]


@s.each_isa
@given(st.data(), s.seeds, s.floats, clouds.kinds, st.sampled_from([1, 17, 90, 257, 600]))
def test_equals_brute_force(data, seed, dtype, kind, count):
    torch.manual_seed(seed)
    boxes = clouds.boxes_near(clouds.cloud(kind, 1, 200), count)[0].to(dtype)
    scores, labels = torch.randint(-50, 50, (count,)).to(dtype), torch.randint(2, (count,))
    threshold = data.draw(st.sampled_from([0, 0.1, 0.5, 0.51, 0.8]))
    wide = boxes.to(torch.promote_types(dtype, torch.float32))
    too_much = (box_iou_bev(wide, wide) > threshold) & (labels == labels[:, None])
    kept = nms_bev(s.restrided(data, boxes), s.spaced(scores, 0, 2, 1), threshold, labels=labels)
    assert kept.tolist() == greedy(too_much, scores)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("aspect", [1, 2.5, 1000])
@pytest.mark.parametrize("jitter", [1e-5, 0.03, 0.3, 3])
def test_near_copies_at_thresholds_that_many_pairs_just_meet(dtype, aspect, jitter):
    """Where the bounds that prune a search are tightest. Any side may stay, or move by itself."""
    count = 700
    moves = jitter * torch.randn(5, count).double() * (torch.rand(5, count) < 0.5)
    front, back = aspect * moves[:2].exp()
    left, right = moves[2:4].exp()
    yaw = 1.5 + moves[4] / aspect
    along, across = (front - back) / 2, (left - right) / 2
    x, y = along * yaw.cos() - across * yaw.sin(), along * yaw.sin() + across * yaw.cos()
    boxes = torch.stack([x, y, front + back, left + right, yaw], 1)
    boxes[::3] = boxes[::3, [0, 1, 3, 2, 4]] + torch.tensor([0, 0, 0, 0, math.pi / 2]).double()
    boxes, scores = boxes.to(dtype), torch.rand(count)
    ious = box_iou_bev(boxes, boxes)
    for threshold in ious[:20].quantile(torch.tensor([0.1, 0.5, 0.9, 0.99], dtype=dtype)).tolist():
        assert nms_bev(boxes, scores, threshold).tolist() == greedy(ious > threshold, scores)


@s.each_isa
def test_labels_of_all_sizes_equal_a_call_for_each():
    boxes, scores = clouds.boxes_near(clouds.cloud("walk", 1, 50), 7000)[0], torch.rand(7000)
    labels = (60 * torch.rand(7000) ** 4).long() * 2**57 - 2**62
    groups = ((labels == label).nonzero()[:, 0] for label in labels.unique())
    expected = torch.cat([rows[nms_bev(boxes[rows], scores[rows], 0.4)] for rows in groups])
    kept = nms_bev(boxes, scores, 0.4, labels=labels)
    assert torch.equal(kept.sort().values, expected.sort().values)
    assert (scores[kept].diff() <= 0).all()


@s.each_isa
def test_equals_shapely_and_the_reference():
    boxes = clouds.boxes_near(clouds.cloud("walk", 1, 99), 90)[0][:, [0, 1, 3, 4, 6]]
    scores = torch.rand(90)
    iou = iou_by_shapely(boxes.repeat_interleave(90, 0), boxes.repeat(90, 1)).view(90, 90)
    for nms in (nms_bev, reference.nms_bev):
        assert nms(boxes, scores, 0.3).tolist() == greedy(iou > 0.3, scores)


def test_does_not_depend_on_threads():
    boxes, scores = clouds.boxes_near(clouds.cloud("walk", 1, 900), 3000)[0], torch.rand(3000)
    s.assert_independent_of_threads(lambda: [nms_bev(boxes, scores, 0.4)])


def test_very_many_identical_boxes():
    scores = torch.rand(200_000)
    assert nms_bev(torch.tensor(BOX).expand(200_000, 5), scores, 0.5).tolist() == [scores.argmax()]


@s.each_isa
@pytest.mark.parametrize("nms", [nms_bev, reference.nms_bev])
def test_no_boxes_give_no_indices(nms):
    torch.testing.assert_close(nms(torch.ones(0, 7), torch.ones(0), 0.5), torch.ones(0).long())


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"scores": torch.ones(2, 1)}, ValueError, r"scores must have shape \(2,\), got \(2, 1\)"),
        ({"labels": torch.ones(2)}, TypeError, "labels must be int32 or int64, got float32"),
        ({"iou_threshold": math.nan}, ValueError, "iou_threshold must be at least 0, got nan"),
    ],
)
def test_bad_arguments(change, error, message):
    good = {"boxes": torch.ones(2, 5), "scores": torch.ones(2), "iou_threshold": 0.5}
    with pytest.raises(error, match=f"^nms_bev: {message}"):
        nms_bev(**{**good, **change})
