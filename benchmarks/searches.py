"""Awkward data for the searches among points."""

import math
from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from .case import Contrast
from .clouds import Cloud, uniform_cloud
from .jobs import Variant
from .sensors import Sensors

_Search = Callable[[Tensor, Tensor], object]  # takes points and queries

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


def stacked(
    function: Callable[..., object],
    arguments: Callable[[Cloud], tuple[object, ...]],
    names_of_lengths: tuple[str, ...],
    _: Sensors,
) -> Contrast:
    """The clouds of a batch, stacked. The first arguments are those that have lengths."""
    dense = arguments(uniform_cloud(Variant(batch=64, elements=1024)))
    batches = [value.contiguous() for value in dense if isinstance(value, Tensor)]
    options = dense[len(batches) :]
    lengths = {
        name: torch.full(batch.shape[:1], batch.shape[1])
        for name, batch in zip(names_of_lengths, batches, strict=True)
    }
    stacks = (batch.flatten(0, 1) for batch in batches)
    call = partial(function, *stacks, *options, **lengths)
    return Contrast(call, partial(function, *batches, *options), "a dense batch")
