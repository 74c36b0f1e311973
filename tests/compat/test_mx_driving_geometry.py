"""DrivingSDK's searches, targets, paths and 2D boxes, against plain loops and Shapely."""

import itertools
import math

import numpy as np
import pytest
import shapely
import shapely.affinity
import torch
from torch.testing import assert_close

from voxops.compat import mx_driving as mx
from voxops.compat.mx_driving import _blocks


@pytest.fixture(autouse=True, params=[1 << 20, 20], ids=["one block", "many blocks"])
def block_size(request, monkeypatch):
    monkeypatch.setattr(_blocks, "_ELEMENTS", request.param)


def doubles(values):
    return torch.tensor(np.array(values), dtype=torch.float64)


@pytest.mark.parametrize("columns", [1, 2, 3, 5])
@pytest.mark.parametrize(("r", "limit"), [(2, 3), (2, 10**9), (0, 3), (2, 0)])
def test_radius(columns, r, limit):
    """On a lattice, where many distances equal `r`."""
    x, y = torch.randint(3, (40, columns)).float(), torch.randint(3, (25, columns)).float()
    x_ends, y_ends = [1, 12, 12, 20, 20, 39], [2, 9, 13, 13, 13, 24]
    expected = []
    for sample in range(5):
        for i in range(*y_ends[sample : sample + 2]):
            rows = range(*x_ends[sample : sample + 2])
            expected += [[i, j] for j in rows if ((x[j] - y[i]) ** 2).sum() < r * r][:limit]
    edges = mx.radius(x, y, torch.tensor(x_ends).int(), torch.tensor(y_ends), r, limit)
    assert (edges.dtype, len(edges), edges.T.tolist()) == (torch.int32, 2, expected)


def test_cylinder_query():
    points, centers = torch.randn(2, 60, 3).double(), torch.randn(2, 9, 3).double()
    centers[0, 0] = 50
    rot = torch.linalg.qr(torch.randn(2, 9, 3, 3).double()).Q
    found = mx.cylinder_query(1.0, -0.2, 0.7, 5, centers, points, rot)
    for b, m in np.ndindex(2, 9):
        local = ((points[b] - centers[b, m]) @ rot[b, m]).tolist()
        hits = [i for i, (h, u, v) in enumerate(local) if -0.2 < h < 0.7 and math.hypot(u, v) < 1]
        assert found[b, m].tolist() == (hits + (hits or [0])[:1] * 5)[:5]
    assert_close(mx.cylinder_query(1.0, -0.2, 0.7, 5, centers, points, rot.flatten(2)), found.int())


def corner_net_radius(p, q, overlap):
    """Each is a root of a quadratic, but over 2 where 2a is due."""
    quadratics = [
        (1, p + q, p * q * (1 - overlap) / (1 + overlap)),
        (4, 2 * (p + q), (1 - overlap) * p * q),
        (4 * overlap, -2 * overlap * (p + q), (overlap - 1) * p * q),
    ]
    return min((b + math.sqrt(b * b - 4 * a * c)) / 2 for a, b, c in quadratics)


@pytest.mark.parametrize(("columns", "logs", "flip"), [(9, True, False), (7, False, True)])
def test_center_targets(columns, logs, flip):
    width, height, most = 20, 12, 28
    boxes = torch.rand(30, columns).double() * torch.tensor([14, 14, 1, 6, 9, 2, 6, 1, 1])[:columns]
    boxes[:, :2] -= 3
    boxes[0, :2], boxes[1, 3], boxes[2, 0] = -2.1, 0, math.nan
    labels = torch.arange(30).int() % 4
    heatmap, anno = torch.zeros(2, height, width), torch.zeros(most, columns + 1).double()
    ind, mask, shapes = torch.zeros(most).long(), torch.zeros(most).byte(), {}
    for k, (x, y, z, dx, dy, dz, yaw, *extras) in enumerate(boxes[:most].tolist()):
        u, v = (x + 2) / 0.5, (y + 2) / 0.8
        if not (dx > 0 and -1 < u < width and -1 < v < height):
            continue
        i, j, reach = int(u), int(v), max(2, int(corner_net_radius(dx / 0.5, dy / 0.8, 0.1)))
        mask[k], ind[k], shapes[k] = 1, j * width + i, [i, j, reach]
        sizes = [math.log(side) if logs else side for side in (dx, dy, dz)]
        angle = [math.sin(yaw), math.cos(yaw)][:: -1 if flip else 1]
        anno[k] = doubles([u - i, v - j, z, *sizes, *angle, *extras])
        for row, column in np.ndindex(height, width) if labels[k] in (1, 2) else ():
            if max(abs(row - j), abs(column - i)) <= reach:
                value = math.exp(-((row - j) ** 2 + (column - i) ** 2) * 18 / (2 * reach + 1) ** 2)
                cell = heatmap[labels[k] - 1, row, column]
                cell.clamp_(min=value)

    options, grid = (logs, True, flip, most), ([0.25, 0.4, 8], [-2, -2, -5], [width, height])
    targets = mx.npu_assign_target_of_single_head(boxes, labels, 2, 2, 0.1, 2, *grid, *options)
    assert_close(targets, (heatmap, anno, ind, mask))
    scalars = *doubles([0.25, 0.4, -2, -2]), *torch.tensor([width, height])
    cells, radii, *rest = mx.npu_gaussian(boxes, 2, 0.1, 2, *scalars, *options)
    assert_close(rest, [mask, ind, anno])
    assert {k: [*cells[k].tolist(), radii[k].item()] for k in shapes} == shapes
    drawn = mx.npu_draw_gaussian_to_heatmap(mask, labels, cells.T, radii, width, height, 2)
    assert_close(drawn, heatmap)
    empty = mx.npu_assign_target_of_single_head(
        boxes[:0], labels[:0], 2, 2, 0.1, 2, *grid, *options
    )
    assert_close(empty, tuple(map(torch.zeros_like, targets)))


@pytest.mark.parametrize("has_origin", [False, True])
def test_anchor_headings(has_origin):
    anchors, origin = torch.randn(2, 5, 8, 2).double(), torch.randn(2, 2).double() * has_origin
    expected = torch.zeros(2, 5, 8).double()
    for b, a in np.ndindex(2, 5):
        heading, path = 0, [origin[b].tolist(), *anchors[b, a].tolist()]
        for t, ((x0, y0), (x1, y1)) in enumerate(itertools.pairwise(path)):
            if x1 - x0 > 0.1 or y1 - y0 > 0.1:
                heading = math.atan2(y1 - y0, x1 - x0)
            expected[b, a, t] = heading
    assert_close(mx.cal_anchors_heading(anchors, origin if has_origin else None), expected)


def test_frenet_coordinates_beside_a_lane_are_shapelys():
    angles = torch.linspace(0, 1.5, 7).double()
    lane = 10 * torch.stack([angles.cos(), angles.sin()], 1)
    segment, share, left = torch.arange(18) % 6, torch.rand(18, 1) * 0.8 + 0.1, torch.rand(18) - 0.5
    step = lane[segment + 1] - lane[segment]
    normal = torch.stack([-step[:, 1], step[:, 0]], 1) / step.norm(dim=1, keepdim=True)
    points = lane[segment] + share * step + left[:, None] * normal
    along = shapely.line_locate_point(shapely.LineString(lane), shapely.points(points.numpy()))
    expected = lane[segment], lane[segment + 1], torch.stack([doubles(along), left.double()], 1)
    assert_close(mx.cartesian_to_frenet(points, lane), expected)
    batched = mx.cartesian_to_frenet(points.view(2, 3, 3, 2), lane.expand(2, 3, 7, 2))
    assert_close(batched, tuple(tensor.view(2, 3, 3, 2) for tensor in expected))


def test_frenet_coordinates_go_on_beyond_the_ends():
    lane, points = torch.tensor([[[0.0, 0], [2, 0], [2, 2]]]), torch.tensor([[[-1.0, 1], [3, 5]]])
    assert mx.cartesian_to_frenet(points, lane)[2].tolist() == [[[-1, 1], [7, -1]]]


def test_nms_on_sight():
    boxes, scores = torch.rand(120, 7).double(), torch.randint(30, (120,)).float()
    boxes[:, :2] = boxes[:, :2] * 16 - 8

    def drops(a, b):
        (ax, ay, *_, a_yaw), (bx, by, *_, b_yaw) = a, b
        beside = all(abs(math.atan2(y, x)) > math.pi / 3 for x, y in (a[:2], b[:2]))
        close = math.dist(a[:2], b[:2]) < 5 and abs(a_yaw - b_yaw) < math.pi / 6
        gap = (ax * by - ay * bx) ** 2 / (max(ax**2 + ay**2, bx**2 + by**2) + 1e-4)
        return beside and close and ax * bx + ay * by > 0 and gap < 0.8**2

    kept, rows = [], boxes.tolist()
    for i in sorted(range(120), key=lambda i: -scores[i]):
        if not any(drops(rows[j], rows[i]) for j in kept):
            kept.append(i)
    assert 40 < len(kept) < 110
    assert mx.nms3d_on_sight(boxes, scores, 0.8).tolist() == kept
    assert mx.nms3d_on_sight(boxes[:0], scores[:0], 0.8).tolist() == []


def rectangles(boxes):
    """Of (x, y, dx, dy, degrees)."""
    return np.array(
        [
            shapely.affinity.rotate(shapely.box(x - w / 2, y - h / 2, x + w / 2, y + h / 2), angle)
            for x, y, w, h, angle in boxes.tolist()
        ]
    )


def measures(a, b):
    shared, size = shapely.area(shapely.intersection(a, b)), shapely.area(a)
    iou = shared / (size + shapely.area(b) - shared)
    return {"area": doubles(shared), "iof": doubles(shared / size), "iou": doubles(iou)}


def random_boxes(count):
    return torch.rand(2, count, 5).double() * torch.tensor([4, 4, 3, 3, 360]) + 0.5


@pytest.mark.parametrize("corners", [False, True])
def test_rotated_overlaps_are_in_degrees(corners):
    a, b = random_boxes(6), random_boxes(4)
    expected = measures(rectangles(a[1])[:, None], rectangles(b[1]))
    if corners:
        a, b = (
            torch.cat([t[..., :2] - t[..., 2:4] / 2, t[..., :2] + t[..., 2:4] / 2, t[..., 4:]], 2)
            for t in (a, b)
        )
    assert_close(mx.npu_rotated_overlaps(a, b, corners)[1], expected["area"])
    for mode, name in enumerate(["iou", "iof"]):
        assert_close(mx.npu_rotated_iou(a, b, corners, mode, True, 1e-5, 1e-5)[1], expected[name])


def test_differentiable_iou():
    a, b = random_boxes(6), random_boxes(6)
    expected = measures(rectangles(a[1]), rectangles(b[1]))["iou"]
    for boxes in (a, b):
        boxes[..., 4].deg2rad_()
    assert_close(mx.diff_iou_rotated_2d(a, b)[1], expected)
    assert torch.autograd.gradcheck(mx.diff_iou_rotated_2d, (a.requires_grad_(), b), fast_mode=True)


@pytest.mark.parametrize("mode", ["iou", "iof"])
@pytest.mark.parametrize("on_lattice", [False, True])
def test_quadrilaterals(mode, on_lattice):
    """On the lattice, edges coincide, touch and stand upright."""
    corners = torch.randint(4, (400, 4, 2)) if on_lattice else torch.rand(400, 4, 2) * 3
    shapes = shapely.convex_hull(shapely.multipoints(corners.double().numpy()))
    shapes = shapes[shapely.get_num_coordinates(shapes) == 5][:16]
    quads = doubles([shape.exterior.coords[:4] for shape in shapes]) + 1000
    quads[::2] = quads[::2].flip(1)
    quads, expected = quads.flatten(1), measures(shapes[:, None], shapes)[mode]
    assert_close(result := mx.box_iou_quadri(quads, quads, mode), expected)
    assert torch.equal(result == 0, expected < 1e-12)
    assert_close(mx.box_iou_quadri(quads[:-1], quads[1:], mode, True), expected.diagonal(1))


def test_a_flat_or_nan_quadrilateral_overlaps_nothing():
    quads = torch.tensor([[0.0] * 8, [math.nan] * 8, [-1, -1, 1, -1, 1, 1, -1, 1]])
    assert mx.box_iou_quadri(quads, quads).tolist() == [[0, 0, 0], [0, 0, 0], [0, 0, 1]]
    assert mx.box_iou_quadri(quads, quads, aligned=True).tolist() == [0, 0, 1]


def tents(x, y, height, width):
    """(H, W): each pixel's weight in a sample."""
    if not (-1 <= x <= width and -1 <= y <= height):
        return np.zeros((height, width))
    down, across = (
        np.maximum(1 - abs(np.arange(size) - np.clip(at, 0, size - 1)), 0)
        for at, size in ((y, height), (x, width))
    )
    return np.outer(down, across)


def assert_same_with_gradient(ours, theirs, features):
    assert_close(ours, theirs)
    assert ours.is_contiguous()
    grad = torch.randn_like(ours)
    assert_close(*(torch.autograd.grad(result, features, grad) for result in (ours, theirs)))


@pytest.mark.parametrize(
    ("ratio", "aligned", "clockwise"), [(2, True, False), (0, False, True), (0, True, True)]
)
def test_rotated_roi_align(ratio, aligned, clockwise):
    features = torch.randn(2, 3, 6, 7).double().requires_grad_()
    rois = torch.rand(7, 6).double() * torch.tensor([0, 14, 12, 16, 12, 6])
    rois[::2, 0], rois[0, 3] = 1, 0
    weights = np.zeros((7, 2, 3, 6, 7))
    for r, (_, x, y, w, h, angle) in enumerate(rois.tolist()):
        center = complex(x, y) / 2 - (0.5 + 0.5j) * aligned
        w, h = (max(side / 2, 1 - aligned) for side in (w, h))
        turn = np.exp(1j * (angle if clockwise else -angle))
        across, down = ratio or math.ceil(w / 3), ratio or math.ceil(h / 2)
        for row, column, i, j in np.ndindex(2, 3, down, across):
            u, v = (column + (j + 0.5) / across) / 3 - 0.5, (row + (i + 0.5) / down) / 2 - 0.5
            at = center + complex(u * w, v * h) * turn
            weights[r, row, column] += tents(at.real, at.imag, 6, 7) / (across * down)
    expected = torch.einsum("rijhw,rchw->rcij", doubles(weights), features[rois[:, 0].long()])
    pooled = mx.roi_align_rotated(features, rois, 0.5, ratio, 2, 3, aligned, clockwise)
    assert_same_with_gradient(pooled, expected, features)
    assert mx.roi_align_rotated(features, rois[:0], 0.5, ratio, 2, 3).shape == (0, 3, 2, 3)


def test_border_align():
    features = torch.randn(2, 8, 3, 4).double().requires_grad_()
    rois = torch.rand(2, 12, 4).double() * 6 - 1.5
    weights = np.zeros((2, 12, 4, 4, 3, 4))
    for b, k in np.ndindex(2, 12):
        x1, y1, x2, y2 = rois[b, k].tolist()
        sides = (x1, y1, x2, y1), (x1, y1, x1, y2), (x2, y2, x1, y2), (x2, y2, x2, y1)
        for side, ends in enumerate(sides):
            weights[b, k, side] = [tents(*at, 3, 4) for at in np.linspace(ends[:2], ends[2:], 4)]
    samples = torch.einsum("bksphw,bschw->bcksp", doubles(weights), features.view(2, 4, 2, 3, 4))
    assert_same_with_gradient(mx.border_align(features, rois, 3), samples.max(-1).values, features)


def test_pixel_group():
    score, embedding = torch.rand(6, 7), torch.randn(6, 7, 2)
    labels = torch.tensor([0, 0, 0, 1, 3, 4], dtype=torch.int32)[torch.arange(42).view(6, 7) % 6]
    mask, before = score > 0.3, labels.clone()
    means = {label: embedding[labels == label].mean(0) for label in (1, 3, 4)}
    members = {label: [] for label in range(5)}
    for y, x in np.ndindex(6, 7):
        near = [
            k for k, mean in means.items() if mask[y, x] and (embedding[y, x] - mean).norm() < 1
        ]
        if label := labels[y, x].item() or min(near, default=0):
            members[label].append((x, y))
    groups = mx.pixel_group(score, mask, embedding, labels, labels.byte(), 5, 1.0)
    for group, pixels in zip(groups, members.values(), strict=True):
        mean = sum(score[y, x].item() for x, y in pixels) / max(len(pixels), 1)
        assert group == [pytest.approx(mean), len(pixels), *itertools.chain(*pixels)]
    assert torch.equal(labels, before)


POINTS, ENDS, MAP = torch.zeros(4, 2), torch.tensor([0, 4]), torch.zeros(1, 4, 2, 2)


@pytest.mark.parametrize(
    ("call", "arguments", "error", "message"),
    [
        (mx.radius, (POINTS, POINTS, ENDS + 1, ENDS, 1, 1), ValueError, "ptr_x must rise within"),
        (mx.radius, (POINTS, POINTS, ENDS, ENDS, -1, 1), ValueError, "r must be at least 0"),
        (mx.cartesian_to_frenet, (POINTS, POINTS[:1]), ValueError, "poly_line must have shape"),
        (mx.cal_anchors_heading, (MAP, POINTS), ValueError, "origin_pos must have shape"),
        (mx.roi_align_rotated, (MAP, torch.ones(1, 6), 1, 0, 2, 2), IndexError, "lie in .0, 1."),
        (mx.roi_align_rotated, (MAP, torch.ones(1, 6) / 0, 1, 0, 2, 2), ValueError, "be finite"),
        (mx.border_align, (MAP[:, :3], torch.ones(1, 4, 4), 2), ValueError, "B, 4 . C, H, W"),
        (mx.box_iou_quadri, (torch.ones(1, 8), torch.ones(1, 8), "giou"), ValueError, "mode must"),
        (mx.npu_rotated_iou, (POINTS, POINTS), ValueError, "boxes must have shape .B, N, 5."),
    ],
)
def test_bad_arguments_are_named(call, arguments, error, message):
    with pytest.raises(error, match=message):
        call(*arguments)
