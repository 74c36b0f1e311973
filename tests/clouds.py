"""Point clouds and boxes that make searches hard."""

import torch
from hypothesis import strategies as st

import support as s

KINDS = ["walk", "lattice", "identical", "clusters", "outliers", "not finite"]

kinds = st.sampled_from(KINDS)
# Around a leaf, a node, and the first piece of a cloud.
sizes = st.sampled_from([1, 2, 15, 16, 17, 40, 255, 257, 700, 1025, 2300])
# Few searches leave the points in their order, and many sort them.
search_counts = st.sampled_from([1, 7, 60])


def cloud(kind, batch, count):
    walk = (0.3 * torch.randn(batch, count, 3)).cumsum(1)
    if kind == "lattice":  # ties and repeats
        return torch.randint(6, walk.shape) / 2
    if kind == "identical":
        return torch.ones_like(walk)
    if kind == "clusters":  # at many scales
        return torch.randn_like(walk) * 10.0 ** torch.randint(-12, 2, (batch, count, 1))
    if kind == "outliers":
        return s.sprinkled(walk, [1e4, -3e38, 3e38, 1e19], 0.005)
    return s.sprinkled(walk, s.NON_FINITE, 0.03) if kind == "not finite" else walk


def near(points, count):
    """Some are the cloud's own points."""
    picks = points[:, torch.randint(points.shape[1], (count,))]
    return picks + torch.randint(-1, 2, picks.shape) * torch.randint(2, (count, 1)) / 2


def boxes_near(points, count):
    sizes, yaws = 6 * torch.rand(len(points), count, 3), 9 * torch.randn(len(points), count, 1)
    return torch.cat([near(points, count), sizes, yaws * torch.randint(2, yaws.shape)], -1)


def assert_all_same(actual, expected):
    for a, e in zip(actual, expected, strict=True):
        s.assert_same_bits(a, e)
