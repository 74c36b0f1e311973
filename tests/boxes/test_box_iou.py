import math
import os

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import clouds
import support as s
from polygons import hard_pairs, iou_by_shapely
from voxops import box_iou3d, box_iou_bev, reference
from voxops.ops.boxes.box_iou import overlap_bev

PAIRS = int(os.environ.get("VOXOPS_IOU_PAIRS", 10_000))


@pytest.fixture(scope="module", params=[torch.float32, torch.float64], ids=str)
def measured(request):
    torch.manual_seed(0)
    a, b = hard_pairs(PAIRS, request.param)
    return a, b, iou_by_shapely(a, b)


@s.each_isa
def test_hard_pairs_equal_shapely(measured):
    a, b, expected = measured
    for iou in (
        f(*pair, aligned=True)
        for f in (box_iou_bev, reference.box_iou_bev)
        for pair in ((a, b), (b, a))
    ):
        assert 0 <= iou.min() <= iou.max() <= 1
        torch.testing.assert_close(iou.double(), expected, rtol=0, atol=1e-5)
    s.assert_same_bits(
        box_iou_bev(a[:99], b[:99]).diagonal(), box_iou_bev(a[:99], b[:99], aligned=True)
    )


@s.each_isa
@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ([0, 0, 4, 2, 0.8], [0, 0, 3, 2, 0.8], 0.75),
        ([0, 0, 3.6, 2.9, -2.8], [0, 0, 3.6, 2.9, -2.8 + math.pi], 1),
        ([0, 0, 4.8, 1, 1.9], [0, 0, 4.8, 1, 1.9 + math.pi], 1),
        ([0, 0, 2, 2, 0], [0, 0, 2, 2, math.pi / 4], 1 / math.sqrt(2)),
        ([0, 0, 4, 1, 0], [0, 0, 4, 1, math.pi / 2], 1 / 7),
        ([0, 0, 1e-20, 1e-20, 1], [0, 0, 2e-20, 1e-20, 1], 0.5),
        ([0, 0, 1e30, 1e30, 1], [0, 0, 2e30, 1e30, 1], 0.5),
    ],
)
def test_closed_forms(a, b, expected):
    assert box_iou_bev(
        torch.tensor([a]).float(), torch.tensor([b]).float()
    ).item() == pytest.approx(expected, abs=1e-6)


@s.each_isa
@pytest.mark.parametrize(
    "other",
    [
        [2, 0, 2, 2, 0],
        [2.5, 2.5, 3, 3, 0.8],
        [0, 0, 0, 0, 0],
        [0, 0, -1, -1, 0],
        [0, 0, math.inf, 1, 0],
        [0, 0, 2, 2, math.nan],
    ],
)
def test_what_shares_nothing_gives_exactly_zero(other):
    boxes = torch.tensor([[0.0, 0, 2, 2, 0], other])
    assert box_iou_bev(boxes, boxes.flip(0), aligned=True).tolist() == [0, 0]
    assert overlap_bev(boxes, boxes, "area").fliplr().diagonal().tolist() == [0, 0]


@s.each_isa
def test_volumes_and_other_measures():
    a, b = torch.tensor([[0.0, 0, 0, 4, 2, 2, 0.3]]), torch.tensor([[0.0, 0, 1.5, 2, 2, 4, 0.3]])
    assert box_iou3d(a, b).item() == pytest.approx(2 / 30)
    assert box_iou3d(a, b, origin="center", aligned=True).item() == pytest.approx(6 / 26)
    assert overlap_bev(a, b, "area").item() == pytest.approx(4)
    assert (overlap_bev(a, b, "iof").item(), overlap_bev(b, a, "iof").item()) == pytest.approx(
        (0.5, 1)
    )


@s.each_isa
@given(st.data(), s.seeds, s.floats, st.integers(0, 40), st.integers(0, 70))
def test_any_shape_and_strides(data, seed, dtype, rows, columns):
    torch.manual_seed(seed)
    boxes = clouds.boxes_near(clouds.cloud("lattice", 1, 20), rows + columns)[0]
    a, b = s.sprinkled(boxes, s.NON_FINITE, 0.02).to(dtype).split([rows, columns])
    moved, origin = (
        [s.restrided(data, t) for t in (a, b)],
        data.draw(st.sampled_from(["bottom", "center"])),
    )
    s.assert_rounded_once(
        box_iou_bev(*moved), reference.box_iou_bev(a.double(), b.double()), scale=1
    )
    exact = reference.box_iou3d(a.double(), b.double(), origin=origin)
    s.assert_rounded_once(box_iou3d(*moved, origin=origin), exact, scale=1)
    s.assert_same_bits(box_iou_bev(a[:, [0, 1, 3, 4, 6]], b), box_iou_bev(a, b))


@s.each_isa
def test_a_long_row_of_thin_boxes_equals_the_reference():
    torch.manual_seed(0)
    boxes = torch.rand(2100, 5, dtype=torch.float64) * torch.tensor([30, 30, 20, 2, 7])
    ious = box_iou_bev(boxes[:9], boxes)
    assert 0.02 < (ious > 0).double().mean() < 0.5
    torch.testing.assert_close(ious, reference.box_iou_bev(boxes[:9], boxes))


def test_bits_do_not_depend_on_threads():
    boxes = clouds.boxes_near(clouds.cloud("walk", 1, 500), 600)[0]
    s.assert_independent_of_threads(lambda: [box_iou3d(boxes, boxes)])


def test_types_and_no_gradient():
    boxes = torch.rand(3, 7, requires_grad=True)
    assert not box_iou_bev(boxes, boxes).requires_grad
    assert box_iou3d(boxes.half(), boxes).dtype == torch.float32
    with torch.autocast("cpu"):
        assert box_iou_bev(boxes.bfloat16(), boxes.bfloat16()).dtype == torch.float32


@pytest.mark.exhaustive
@pytest.mark.parametrize("aligned", [False, True])
def test_opcheck(aligned):
    torch.library.opcheck(torch.ops.voxops.box_iou_bev, (*torch.rand(2, 9, 5), "iou", aligned))
    torch.library.opcheck(torch.ops.voxops.box_iou3d, (*torch.rand(2, 9, 7), "center", aligned))


def test_bad_arguments():
    with pytest.raises(ValueError, match=r"^box_iou_bev: b .*5\) or \(N, 7 or more\), got \(2, 6"):
        box_iou_bev(torch.ones(2, 5), torch.ones(2, 6))
    with pytest.raises(ValueError, match=r"^box_iou3d: a must .* \(N, 7 or more\), got \(2, 5\)"):
        box_iou3d(torch.ones(2, 5), torch.ones(2, 7))
    with pytest.raises(ValueError, match=r"b must .* with N = 2, got \(3, 5\)"):
        box_iou_bev(torch.ones(2, 5), torch.ones(3, 5), aligned=True)
    with pytest.raises(ValueError, match=r"b must .* with N = 2, got \(3, 9\)"):
        box_iou_bev(torch.ones(2, 9), torch.ones(3, 9), aligned=True)
