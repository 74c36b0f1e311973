from collections.abc import Sequence

import torch
from torch import Tensor

from ..._inputs import Integers, plain, with_geometry
from .._common.bilinear import Sampler, as_table


def deformable_attention(
    value: Tensor,
    shapes: Integers,
    locations: Tensor,
    weights: Tensor,
    *,
    starts: Integers | None = None,
    points_per_level: Sequence[int] | None = None,
    mode: str = "bilinear",
) -> Tensor:
    """See `voxops.deformable_attention`."""
    rows, locations, weights = with_geometry(value, locations, weights)
    tables = as_table(shapes, value), None if starts is None else as_table(starts, value)
    levels = _as_levels(*tables, locations, weights, plain(points_per_level))
    return _attend(rows, *levels, plain(mode)).to(value.dtype)


def _as_levels(
    shapes: Tensor,
    starts: Tensor | None,
    locations: Tensor,
    weights: Tensor,
    points_per_level: Sequence[int] | None,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """With starts, and as many points on each level: if need be, each point is a level."""
    if starts is None:
        areas = shapes[:, 0].long() * shapes[:, 1]
        starts = areas.cumsum(0) - areas
    if points_per_level is None:
        return shapes, starts, locations, weights

    def of_each_point(table: Tensor) -> Tensor:
        rows = [
            table[level].expand(n, *table.shape[1:]) for level, n in enumerate(points_per_level)
        ]
        return torch.cat([table[:0], *rows])

    return (
        of_each_point(shapes),
        of_each_point(starts),
        locations.unsqueeze(4),
        weights.unsqueeze(4),
    )


def _attend(
    value: Tensor, shapes: Tensor, starts: Tensor, locations: Tensor, weights: Tensor, mode: str
) -> Tensor:
    sampler = _sampler(value, shapes, starts, weights, mode)
    return sampler.sums(locations.flatten(3, 4), weights.flatten(3)).flatten(2).to(value.dtype)


def _attend_backward(
    grad_output: Tensor,
    value: Tensor,
    shapes: Tensor,
    starts: Tensor,
    locations: Tensor,
    weights: Tensor,
    mode: str,
    *wanted: bool,
) -> tuple[Tensor | None, ...]:
    grads = _sampler(value, shapes, starts, weights, mode).gradients(
        grad_output.unflatten(2, value.shape[2:]),
        locations.flatten(3, 4),
        weights.flatten(3),
        wanted,
    )
    return tuple(
        grad.reshape(like.shape).to(like.dtype) if on else None
        for grad, like, on in zip(grads, (value, locations, weights), wanted, strict=True)
    )


def _sampler(value: Tensor, shapes: Tensor, starts: Tensor, weights: Tensor, mode: str) -> Sampler:
    points = weights.shape[4]
    maps = (
        shapes[:, None].expand(-1, points, -1).flatten(0, 1),
        starts[:, None].expand(-1, points).flatten(),
    )
    return Sampler(value, *maps, "discrete" if mode == "discrete" else "scaled")
