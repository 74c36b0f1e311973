from torch import Tensor

from ..._inputs import Integers, with_geometry
from ..._widening import widened
from .._common.bilinear import Sampler, as_table


def deformable_aggregation(
    features: Tensor, shapes: Integers, starts: Integers, locations: Tensor, weights: Tensor
) -> Tensor:
    """See `voxops.deformable_aggregation`."""
    rows, locations, weights = with_geometry(features, locations, weights)
    tables = as_table(shapes, features), as_table(starts, features)
    sampler, *samples = _with_groups_as_heads(rows, *tables, locations, weights)
    return sampler.sums(*samples).flatten(2).to(features.dtype)


def _aggregate_backward(
    grad_output: Tensor,
    features: Tensor,
    shapes: Tensor,
    starts: Tensor,
    locations: Tensor,
    weights: Tensor,
    *wanted: bool,
) -> tuple[Tensor | None, ...]:
    sampler, *samples = _with_groups_as_heads(features, shapes, starts, locations, weights)
    by_row, by_location, by_weight = sampler.gradients(
        _in_groups(grad_output, weights), samples[0], samples[1], wanted
    )
    grads = (
        by_row.flatten(2),
        by_location.sum(2).unflatten(2, weights.shape[2:5]).sum(4),
        by_weight.transpose(2, 3).reshape(weights.shape),
    )
    return tuple(
        grad.to(like.dtype) if on else None
        for grad, like, on in zip(grads, (features, locations, weights), wanted, strict=True)
    )


def _with_groups_as_heads(
    features: Tensor, shapes: Tensor, starts: Tensor, locations: Tensor, weights: Tensor
) -> tuple[Sampler, Tensor, Tensor]:
    """An anchor's samples are its points, in each camera, on each level."""
    points, _, levels = weights.shape[2:5]
    maps = shapes.flatten(0, 1).repeat(points, 1), starts.flatten().repeat(points)
    on_each_level = widened(locations)[:, :, :, :, None].expand(-1, -1, -1, -1, levels, -1)
    return (
        Sampler(_in_groups(features, weights), *maps, "interior"),
        on_each_level.flatten(2, 4)[:, :, None],
        weights.flatten(2, 4).transpose(2, 3),
    )


def _in_groups(rows: Tensor, weights: Tensor) -> Tensor:
    groups = weights.shape[5]
    return rows.reshape(*rows.shape[:2], groups, rows.shape[2] // groups)
