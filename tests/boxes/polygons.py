"""Pairs of boxes that clippers get wrong, and their IoU by Shapely or a closed form."""

import math

import numpy as np
import shapely
import torch


def polygons(boxes):
    x, y, length, width, yaw = (
        (boxes[:, [0, 1, 3, 4, 6]] if boxes.shape[1] == 7 else boxes).double().T
    )
    along = torch.stack([yaw.cos(), yaw.sin()], 1) * length[:, None] / 2
    across = torch.stack([-yaw.sin(), yaw.cos()], 1) * width[:, None] / 2
    corners = torch.stack([along + across, across - along, -along - across, along - across], 1)
    return shapely.polygons((corners + torch.stack([x, y], 1)[:, None]).numpy())


def iou_by_shapely(a, b):
    """Of aligned (N, 5) boxes. From a's centre, on a grid that makes its clipping robust."""
    a, b = a.double().clone(), b.double().clone()
    b[:, :2] -= a[:, :2]
    a[:, :2] = 0
    first, second = polygons(a), polygons(b)
    shared = shapely.area(shapely.intersection(first, second, grid_size=1e-12))
    return torch.tensor(shared / (np.add(shapely.area(first), shapely.area(second)) - shared))


def hard_pairs(count, dtype):
    """Two of (count, 5): generic, identical, rotated, nested, touching and crossing boxes. A third
    are slivers, and a third far from the origin."""

    def one_of(*values):
        return torch.tensor(values, dtype=torch.float64)[torch.randint(len(values), (count,))]

    def uniform(low, high):
        return low + (high - low) * torch.rand(count, dtype=torch.float64)

    far, length = one_of(1, 50, 1e5), uniform(0.3, 12)
    width, yaw = uniform(0.3, 4) * one_of(1, 1, 1e-3), uniform(-7, 7) * one_of(0, 1, 1, 1)
    a = torch.stack([far * uniform(-1, 1), far * uniform(-1, 1), length, width, yaw], 1)

    generic = one_of(0, 0, 1) == 1
    along, across = (
        side * torch.where(generic, uniform(-1, 1), one_of(0, 0, 0, 0.25, 0.5, 1))
        for side in (length, width)
    )
    sizes = (
        side * torch.where(generic, uniform(0.2, 2), one_of(1, 1, 0.5)) for side in (length, width)
    )
    rotation = torch.where(generic, uniform(-4, 4), one_of(0, 0, math.pi, math.pi / 2, 1e-6, -1e-3))
    x = a[:, 0] + along * yaw.cos() - across * yaw.sin()
    y = a[:, 1] + along * yaw.sin() + across * yaw.cos()
    return a.to(dtype), torch.stack([x, y, *sizes, yaw + rotation], 1).to(dtype)
