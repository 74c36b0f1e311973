import cmath
import math
import re
from collections import defaultdict
from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import support as s
from benchmarks import sensors, workloads
from voxops import points_in_boxes_mask, reference, roiaware_pool3d
from voxops._records.inputs import random_boxes, random_points


def point_by_point(points, features, boxes, output_size, reduce, max_points, origin):
    cells = defaultdict(list)
    for number, (x, y, z, *sides, yaw) in enumerate(boxes.tolist()):
        for row, (px, py, pz) in enumerate(points.tolist()):
            local = complex(px - x, py - y) * cmath.exp(-1j * yaw)
            up = pz - z - (sides[2] / 2 if origin == "bottom" else 0)
            shares = [
                u / side + 0.5 for u, side in zip((local.real, local.imag, up), sides, strict=True)
            ]
            if all(0 < share < 1 for share in shares):
                steps = (int(share * n) for share, n in zip(shares, output_size, strict=True))
                cells[(number, *steps)].append(row)
    output = features.new_zeros(len(boxes), *output_size, features.shape[1]) + 0 * features.sum()
    for cell, rows in cells.items():
        members = features[rows[:max_points]]
        output[cell] = members.max(0).values if reduce == "max" else members.mean(0)
    return output


@s.each_isa
@given(st.data(), s.seeds, s.floats, s.channel_counts)
def test_equals_a_loop_over_the_points(data, seed, dtype, channels):
    torch.manual_seed(seed)
    geometry = torch.promote_types(dtype, torch.float32)
    points, boxes = (
        s.restrided(data, t.to(geometry)) for t in (random_points(300), random_boxes(4))
    )
    options = {
        "output_size": data.draw(st.tuples(*[st.integers(1, 3)] * 3)),
        "reduce": data.draw(st.sampled_from(["max", "mean"])),
        "max_points": data.draw(st.sampled_from([None, 1, 3])),
        "origin": data.draw(st.sampled_from(["bottom", "center"])),
    }
    features = s.restrided(data, torch.randint(-6, 3, (300, channels)).to(dtype))
    grad = s.restrided(data, torch.randn(4, *options["output_size"], channels).to(dtype))
    ours, oracle = (
        partial(f, points, boxes=boxes, **options) for f in (roiaware_pool3d, point_by_point)
    )
    s.assert_like_oracle(ours, oracle, [features], grad)


each_version = pytest.mark.parametrize("pool", [roiaware_pool3d, reference.roiaware_pool3d])


@s.each_isa
@each_version
def test_faces_and_the_boxs_own_axes(pool):
    """The box points along +y, so its first cell along X is at the lowest y."""
    box = torch.tensor([[0.0, 0, 0, 4, 2, 2, math.pi / 2]], dtype=torch.float64)
    points = torch.tensor([[0.5, -1, 0], [0.5, 1, 2], [-0.5, 1, 1], [0, 2.001, 1], [0, 0, 2.001]])
    output = pool(points, -torch.arange(1.0, 6)[:, None], box, 2)
    assert output[0, ..., 0].tolist() == [[[-1, 0], [0, 0]], [[0, -2], [0, -3]]]


@s.each_isa
@each_version
@pytest.mark.parametrize("sides", [(2, 2, 0), (math.inf, 2, 2), (2, 2, math.inf)], ids=str)
def test_a_side_of_no_or_endless_length_has_its_points_in_the_first_cell(pool, sides):
    output = pool(
        torch.tensor([[-0.5, -0.5, 0]]), torch.ones(1, 1), torch.tensor([[0.0, 0, 0, *sides, 0]]), 2
    )
    assert output.flatten().tolist() == [1] + [0] * 7


@s.each_isa
def test_no_point_is_kept_if_none_may_be():
    output = roiaware_pool3d(random_points(99), torch.ones(99, 1), random_boxes(9), 1, max_points=0)
    assert output.count_nonzero() == 0


def test_the_inputs_may_change_before_the_backward_pass():
    points, boxes, leaf = (
        random_points(200),
        random_boxes(5),
        torch.randn(200, 2, requires_grad=True),
    )
    (expected,) = torch.autograd.grad(roiaware_pool3d(points, leaf, boxes, 2).sum(), leaf)
    loss = roiaware_pool3d(points, features := leaf.clone(), boxes, 2).sum()
    for tensor in (points, features, boxes):
        tensor.neg_()
    assert torch.equal(torch.autograd.grad(loss, leaf)[0], expected)


@pytest.mark.parametrize("name", ["pointrcnn", "sweeps"])
def test_on_real_scans_each_box_pools_the_points_that_it_holds(real_data, name):
    """The gradient of a mean, times each cell's count, is how many boxes hold the point."""
    points, _, boxes = (t[0] for t in workloads.roipoint_pool(name, sensors.load(real_data))[:3])
    boxes, ones = boxes[:64], torch.ones(len(points), 1, dtype=torch.float64)
    inside = points_in_boxes_mask(points.double(), boxes.double())
    pool = partial(roiaware_pool3d, points, boxes=boxes, output_size=1, reduce="mean")
    _, shares = s.with_gradients(pool, [ones], inside.sum(0).double().view(-1, 1, 1, 1, 1))
    torch.testing.assert_close(shares[:, 0], inside.sum(1).double())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"points": torch.ones(1, 5, 3)}, "points must have shape (N, 3 or more), got (1, 5, 3)"),
        ({"features": torch.ones(4, 2)}, "features must have shape (N, C) with N = 5, got (4, 2)"),
        ({"boxes": torch.ones(2, 5)}, "boxes must have shape (R, 7 or more), got (2, 5)"),
        ({"output_size": (2, 2)}, "output_size must have three sizes, got [2, 2]"),
        ({"reduce": "avg"}, "reduce must be 'max' or 'mean', got 'avg'"),
        ({"max_points": -1}, "max_points must not be negative, got -1"),
    ],
)
def test_bad_arguments(change, message):
    good = {"points": torch.ones(5, 3), "features": torch.ones(5, 2), "boxes": torch.ones(2, 7)}
    with pytest.raises(ValueError, match=f"^roiaware_pool3d: {re.escape(message)}$"):
        roiaware_pool3d(**good | {"output_size": 2} | change)
