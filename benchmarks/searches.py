"""Awkward data for the searches, each of which takes points and queries."""

import math
from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from .case import Contrast
from .sensors import Sensors

_Search = Callable[[Tensor, Tensor], object]

_HALF_SIDE = 20.0


def _cube(count: int) -> Tensor:
    return (2 * torch.rand(1, count, 3) - 1) * _HALF_SIDE


def with_lost_rays(search: _Search, _: Sensors) -> Contrast:
    """A cloud on itself, where 30% of the rays had no return, and so an infinite range."""
    points = _cube(200_000)
    lost = torch.where(torch.rand(*points.shape[:2], 1) < 0.3, points * math.inf, points)
    return Contrast(partial(search, lost, lost), partial(search, points, points), "finite points")


def at_a_spheres_centre(search: _Search, radius: float, _: Sensors) -> Contrast:
    """Copies of one query, from which no bounding box can rule a point out."""
    sphere = radius * F.normalize(torch.randn(1, 80_000, 3), dim=-1)
    cube = _cube(sphere.shape[1])
    copies = partial(search, sphere, torch.zeros_like(sphere))
    return Contrast(copies, partial(search, cube, cube), "points in a cube")
