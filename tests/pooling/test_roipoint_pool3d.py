import math
from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import support as s
from voxops import reference, roipoint_pool3d
from voxops._demo.files import read_labels, read_scan
from voxops._demo.street import proposals, street

BOX = [0.0, 0.0, 0.0, 4.0, 2.0, 1.0, 0.0]


def scene(batch, points, boxes):
    """A random walk, so that runs of points are compact, and boxes along it."""
    cloud = (0.3 * torch.randn(batch, points, 3)).cumsum(1)
    centres = cloud[:, torch.randint(points, (boxes,))] + torch.randn(batch, boxes, 3)
    return cloud, torch.cat(
        [centres, 6 * torch.rand(batch, boxes, 3), 9 * torch.randn(batch, boxes, 1)], -1
    )


def count_inside(points, boxes, origin="bottom"):
    points, boxes = torch.as_tensor(points).view(1, -1, 3), torch.as_tensor(boxes).view(1, -1, 7)
    return roipoint_pool3d(points, points[..., :0], boxes, points.shape[1], origin=origin)[1][
        0
    ].tolist()


def pooler(function, boxes, slots, origin="bottom"):
    return lambda points, features: function(points, features, boxes, slots, origin=origin)[0]


@s.each_isa
def test_a_small_example():
    points = torch.tensor([[[9.0, 0, 0], [1, 0, 0.5], [0, 1.5, 0.5], [-1, 0.5, 1]]])
    boxes = torch.tensor([[BOX, [*BOX[:6], math.pi / 2], [20, *BOX[1:]]]])
    pooled, counts = roipoint_pool3d(points, torch.tensor([[[10.0], [11], [12], [13]]]), boxes, 3)
    assert pooled[0, 0].tolist() == [[1, 0, 0.5, 11], [-1, 0.5, 1, 13], [1, 0, 0.5, 11]]
    assert pooled[0, 1].tolist() == [[0, 1.5, 0.5, 12]] * 3
    assert not pooled[0, 2].any()
    assert (counts.tolist(), counts.dtype) == ([[2, 1, 0]], torch.int64)


@s.each_isa
@given(st.data(), s.seeds, s.floats, s.channel_counts, st.sampled_from(["bottom", "center"]))
def test_any_shape_and_strides(data, seed, dtype, channels, origin):
    torch.manual_seed(seed)
    batch, count, box_count, slots = data.draw(
        st.tuples(st.integers(1, 3), st.integers(1, 2500), st.integers(1, 9), st.integers(1, 150))
    )
    geometry_types = st.sampled_from([dtype, torch.float32] if dtype in s.HALVES else [dtype])
    points, boxes = (
        s.sprinkled(t, s.NON_FINITE, 0.02).to(data.draw(geometry_types))
        for t in scene(batch, count, box_count)
    )
    features = s.sprinkled(torch.randn(batch, count, channels), s.NON_FINITE).to(dtype)
    grad = torch.randn(batch, box_count, slots, 3 + channels).to(dtype)
    moved = [s.restrided(data, t) for t in (points, features, boxes, grad)]

    expected = reference.roipoint_pool3d(points, features, boxes, slots, origin=origin)
    for result, wanted in zip(
        roipoint_pool3d(*moved[:3], slots, origin=origin), expected, strict=True
    ):
        s.assert_same_bits(result, wanted)

    _, *grads = s.with_gradients(
        pooler(roipoint_pool3d, moved[2], slots, origin), moved[:2], moved[3]
    )
    assert [g.dtype for g in grads] == [points.dtype, dtype]
    _, *exact = s.in_float64(
        pooler(reference.roipoint_pool3d, boxes.double(), slots, origin), [points, features], grad
    )
    for result, wanted in zip(grads, exact, strict=True):
        s.assert_rounded_once(result, wanted, scale=slots)


@s.each_isa
def test_counts_match_half_planes_in_float64():
    scan, _ = street(16, 512)
    points, boxes = scan[:, :3].double(), proposals(scan, 40).double()
    expected = []
    for box in boxes:
        outline = torch.tensor([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j], dtype=torch.complex128)
        corners = (
            torch.complex(outline.real * box[3] / 2, outline.imag * box[4] / 2)
            * (1j * box[6]).exp()
        )
        offsets = torch.view_as_complex((points[:, :2] - box[:2]).contiguous())[:, None] - corners
        left_of_every_edge = ((offsets / (corners.roll(-1) - corners)).imag > 0).all(1)
        expected.append(
            int(
                (
                    left_of_every_edge
                    & (points[:, 2] >= box[2])
                    & (points[:, 2] <= box[2] + box[5])
                ).sum()
            )
        )
    assert sum(expected) > 1000
    assert count_inside(points, boxes) == count_inside(points.float(), boxes.float()) == expected


@s.each_isa
def test_published_counts(real_data):
    labels = read_labels(real_data / "kitti.json")
    counts = count_inside(
        read_scan(real_data / "kitti.bin")[:, :3].float(), labels.boxes.float(), labels.origin
    )
    assert counts == labels.published_counts == [1325, 1900, 881, 659, 55, 162]

    # nuScenes counts with the boxes' full rotation; yaw alone matches 61 of its 69.
    labels = read_labels(real_data / "nuscenes.json")
    counts = count_inside(
        read_scan(real_data / "nuscenes.pcd.bin")[:, :3].float(),
        labels.boxes.float(),
        labels.origin,
    )
    errors = (torch.tensor(counts) - torch.tensor(labels.published_counts)).abs()
    assert ((errors == 0).sum(), errors.max()) == (61, 16)


@s.each_isa
@pytest.mark.parametrize(
    ("point", "origin", "inside"),
    [
        ([2.0, 0, 0.5], "bottom", False),
        ([0.0, -1, 0.5], "bottom", False),
        ([0.0, 0, 0], "bottom", True),
        ([0.0, 0, 1], "bottom", True),
        ([0.0, 0, -0.5], "bottom", False),
        ([0.0, 0, -0.5], "center", True),
        ([0.0, 0, 0.5], "center", True),
        ([0.0, 0, 1], "center", False),
        ([0.0, 0, math.nan], "bottom", False),
        ([math.nan, 0, 0], "center", False),
    ],
)
def test_faces(point, origin, inside):
    assert count_inside(point, BOX, origin) == [int(inside)]


@s.each_isa
def test_points_on_the_bottom_face_are_inside():
    _, boxes = scene(1, 50, 2000)
    boxes[..., 3:6] += 0.1
    each = boxes.view(-1, 1, 7)
    assert roipoint_pool3d(each[..., :3], each[..., :0], each, 1)[1].all()


@s.each_isa
def test_skipping_runs_loses_no_point_at_a_corner():
    _, boxes = scene(1, 50, 5000)
    boxes = boxes.view(-1, 1, 7)
    corner = torch.complex(boxes[..., 3], boxes[..., 4]) / 2 * (1j * boxes[..., 6]).exp()
    points = boxes[..., :3] + torch.nn.functional.pad(torch.view_as_real(corner), (0, 1))
    _, counts = roipoint_pool3d(points, points, boxes, 1)
    assert 0 < counts.sum() < len(counts)
    assert torch.equal(counts, reference.roipoint_pool3d(points, points, boxes, 1)[1])


@s.each_isa
def test_bits_do_not_depend_on_threads():
    points, boxes = scene(2, 20000, 70)
    inputs, grad = [points, torch.randn(2, 20000, 9)], torch.randn(2, 70, 200, 12)
    s.assert_independent_of_threads(
        partial(s.with_gradients, pooler(roipoint_pool3d, boxes, 200), inputs, grad)
    )


@s.each_half
def test_half_types_accumulate_in_float32(dtype):
    features = torch.ones(1, 1, 1, dtype=dtype, requires_grad=True)
    roipoint_pool3d(torch.zeros(1, 1, 3), features, torch.tensor([[BOX]]), 4096)[0].sum().backward()
    assert features.grad.item() == 4096


@pytest.mark.parametrize("wanted", [(True, True), (True, False), (False, True)])
def test_first_and_second_derivatives(wanted):
    points, boxes = (t.double() for t in scene(2, 12, 4))
    tensors = points, torch.randn(2, 12, 2).double()
    leaves = [t.requires_grad_(want) for t, want in zip(tensors, wanted, strict=True)]
    assert torch.autograd.gradcheck(pooler(roipoint_pool3d, boxes, 5), leaves)
    assert torch.autograd.gradgradcheck(pooler(roipoint_pool3d, boxes, 5), leaves, fast_mode=True)
    assert roipoint_pool3d(*leaves, boxes, 5)[1].any()


@pytest.mark.parametrize("function", [roipoint_pool3d, reference.roipoint_pool3d])
@pytest.mark.parametrize("empty", [0, 1, 2, 3])
def test_empty_axes(function, empty):
    batch, count, box_count, slots = (0 if axis == empty else 2 for axis in range(4))
    inputs, boxes = (
        [torch.zeros(batch, count, 3), torch.ones(batch, count, 4)],
        torch.tensor(BOX).expand(batch, box_count, 7),
    )
    grad = torch.ones(batch, box_count, slots, 7)
    for result, like in zip(
        s.with_gradients(pooler(function, boxes, slots), inputs, grad), (grad, *inputs), strict=True
    ):
        assert torch.equal(result, torch.zeros_like(like))
    assert torch.equal(
        function(*inputs, boxes, slots)[1], torch.zeros(batch, box_count, dtype=torch.int64)
    )


def test_autocast_widens_only_the_geometry():
    points, boxes = scene(1, 9, 2)
    with torch.autocast("cpu"):
        assert roipoint_pool3d(points, points, boxes.bfloat16(), 2)[0].dtype == torch.float32
        assert roipoint_pool3d(points, points.bfloat16(), boxes, 2)[0].dtype == torch.bfloat16


@pytest.mark.parametrize("index", [-2, 5, 10**12])
def test_backward_refuses_an_index_out_of_range(index):
    with pytest.raises(IndexError, match=rf"indices must lie in \[-1, 5\), got {index}"):
        torch.ops.voxops.roipoint_pool3d_backward(
            torch.ones(1, 1, 1, 4), torch.tensor([[[index]]]), 5, torch.float32, True, True
        )


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (
            {"boxes": torch.ones(2, 5, 6)},
            ValueError,
            r"boxes must have shape \(B, M, 7 or more\), got \(2, 5, 6\)$",
        ),
        (
            {"boxes": torch.ones(1, 5, 7)},
            ValueError,
            r"boxes must have shape \(B, M, 7 or more\) with B = 2",
        ),
        ({"boxes": torch.ones(2, 5, 7).int()}, TypeError, "boxes must be .*, got int32"),
        (
            {"points": torch.ones(6, 3)},
            ValueError,
            r"boxes must .* \(M, 7 or more\), as points have no batch axis, got \(2, 5, 7\)",
        ),
        ({"features": torch.ones(2, 4, 6)}, ValueError, "features must .* with B = 2, N = 6"),
        ({"features": None}, TypeError, "features must be a tensor, got NoneType"),
        ({"num_samples": -1}, ValueError, "num_samples must not be negative, got -1"),
        ({"origin": "top"}, ValueError, "origin must be 'bottom' or 'center', got 'top'"),
    ],
)
def test_bad_arguments(change, error, message):
    good = {
        "points": torch.ones(2, 6, 3),
        "features": torch.ones(2, 6, 4),
        "boxes": torch.ones(2, 5, 7),
    }
    with pytest.raises(error, match=f"^roipoint_pool3d: {message}"):
        roipoint_pool3d(**{**good, **change})
