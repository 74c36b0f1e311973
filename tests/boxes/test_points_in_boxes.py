import math

import pytest
import shapely
import torch
from hypothesis import given
from hypothesis import strategies as st

import clouds
import support as s
from onnx_export import Exported, each_exporter, quiet_exporter
from polygons import polygons
from voxops import points_in_boxes, points_in_boxes_mask, reference
from voxops._demo.files import read_labels, read_scan


def both(points, boxes, origin="bottom"):
    return [f(points, boxes, origin=origin) for f in (points_in_boxes, points_in_boxes_mask)]


@s.each_isa
def test_faces_and_nan():
    points = torch.tensor([[[0, 0, 0], [0, 0, 2], [2, 0, 1], [0, 0, math.nan], [0, 0, -1]]])
    boxes = torch.tensor([[[0.0, 0, 0, 4, 2, 1, 0], [0, 0, 0, 4, 2, 2, 0]]])
    first, mask = both(points, boxes)
    assert (first.tolist(), first.dtype) == ([[0, 1, -1, -1, -1]], torch.int64)
    assert (mask[0].T.tolist(), mask.dtype) == ([[1, 0, 0, 0, 0], [1, 1, 0, 0, 0]], torch.bool)
    assert points_in_boxes(points, boxes, origin="center").tolist() == [[0, -1, -1, -1, 1]]


def test_points_on_the_bottom_face_are_inside():
    boxes = torch.rand(5000, 1, 7) * 9 + 0.1
    assert (points_in_boxes(boxes[..., :3], boxes) == 0).all()


@s.each_isa
@given(st.data(), s.seeds, s.floats, clouds.kinds, clouds.sizes, clouds.search_counts)
def test_equals_brute_force(data, seed, dtype, kind, count, box_count):
    torch.manual_seed(seed)
    points, origin = clouds.cloud(kind, 2, count), data.draw(st.sampled_from(["bottom", "center"]))
    boxes = s.sprinkled(clouds.boxes_near(points, box_count), s.NON_FINITE, 0.01).to(dtype)
    points = points.to(dtype)
    first, mask = both(s.restrided(data, points), s.restrided(data, boxes), origin)
    assert torch.equal(first, reference.points_in_boxes(points, boxes, origin=origin))
    assert torch.equal(mask, reference.points_in_boxes_mask(points, boxes, origin=origin))


@s.each_isa
def test_equals_shapely():
    points = 5 * torch.randn(1, 9000, 3).double() * torch.tensor([1, 1, 0])
    boxes = clouds.boxes_near(points, 70)
    boxes[..., 2] = 0
    x, y, _ = points[0, :, None].numpy().transpose(2, 0, 1)
    expected = shapely.contains_xy(polygons(boxes[0]), x, y)
    assert torch.equal(points_in_boxes_mask(points, boxes)[0], torch.tensor(expected))
    s.assert_independent_of_threads(lambda: [t.long() for t in both(points, boxes)])


def test_published_counts(real_data):
    points, labels = read_scan(real_data / "kitti.bin"), read_labels(real_data / "kitti.json")
    mask = both(points[None, :, :3].float(), labels.boxes[None].float(), labels.origin)[1]
    assert mask[0].sum(0).tolist() == labels.published_counts


@s.each_isa
@pytest.mark.parametrize("empty", range(3))
def test_empty_axes(empty):
    batch, count, box_count = (0 if axis == empty else 2 for axis in range(3))
    inputs = torch.ones(batch, count, 3), torch.ones(batch, box_count, 7)
    first, mask = both(*inputs)
    assert torch.equal(first, torch.full((batch, count), -1))
    assert torch.equal(first, reference.points_in_boxes(*inputs))
    assert mask.shape == reference.points_in_boxes_mask(*inputs).shape == (batch, count, box_count)


def test_a_point_with_an_intensity_in_a_box_with_a_velocity():
    point, box = torch.tensor([[1, 0, 0.5, 77]]), torch.tensor([[0, 0, 0, 4, 2, 1.5, 0, 3, -1]])
    assert points_in_boxes(point, box).tolist() == [0]
    assert points_in_boxes_mask(point[None], box[None]).tolist() == [[[True]]]


def test_float64_points_are_not_narrowed_to_the_boxes_type():
    points = torch.tensor([[1 - 1e-12, 0, 0], [1, 0, 0]], dtype=torch.float64)
    assert points_in_boxes(points, torch.tensor([[0.0, 0, 0, 2, 2, 1, 0]])).tolist() == [0, -1]


@quiet_exporter
@each_exporter
def test_onnx_on_faces_and_with_extra_columns(dynamo):
    def tests(points, boxes, lengths, box_lengths):
        stacked = points_in_boxes(points, boxes, lengths=lengths, box_lengths=box_lengths)
        return points_in_boxes(points, boxes), points_in_boxes_mask(points, boxes), stacked

    def draw(lengths, box_lengths):
        points = s.sprinkled(torch.randint(5, (sum(lengths), 4)) / 2, s.NON_FINITE)
        boxes = torch.randint(4, (sum(box_lengths), 9)).float()
        boxes[:, 6] *= math.pi / 2
        return points, boxes, torch.tensor(lengths), torch.tensor(box_lengths)

    exported = Exported(tests, draw([9, 8], [3, 4]), draw([1, 2, 3], [4, 5, 6]), dynamo)
    for sizes in [([300, 0, 70, 20], [40, 3, 0, 9]), ([3, 1], [0, 0]), ([0], [4])]:
        inputs = draw(*sizes)
        clouds.assert_all_same(exported(*inputs), tests(*inputs))


def test_bad_arguments():
    with pytest.raises(ValueError, match=r"^points_in_boxes: boxes .*7 or more\), got \(1, 2, 6\)"):
        points_in_boxes(torch.ones(1, 4, 3), torch.ones(1, 2, 6))
    with pytest.raises(ValueError, match=r"points must .* or \(N, 3 or more\), got \(4, 2\)$"):
        points_in_boxes(torch.ones(4, 2), torch.ones(2, 7))
    with pytest.raises(ValueError, match=r"^points_in_boxes_mask: origin must be 'bottom' or"):
        points_in_boxes_mask(torch.ones(1, 4, 3), torch.ones(1, 2, 7), origin="top")
