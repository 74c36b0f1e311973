import math
from collections.abc import Callable

import torch
from torch import Tensor

from ..._inputs import Lengths, as_batch_of_one, plain
from ..._widening import widened
from .._common.pairs import squared_distances, xyz_planes
from .._common.stacks import each_cloud


def furthest_point_sample(
    points: Tensor, num_samples: int, *, lengths: Lengths | None = None
) -> Tensor:
    """See `voxops.furthest_point_sample`."""
    if lengths is not None:
        clouds = each_cloud(points, lengths)
        samples = [first + furthest_point_sample(cloud, num_samples) for first, cloud in clouds]
        return torch.stack(samples)[: len(lengths)]
    if points.ndim == 2:
        return as_batch_of_one(furthest_point_sample, points, num_samples=num_samples)
    xyz, batch = xyz_planes(points), torch.arange(points.shape[0], device=points.device)
    nearest = torch.full_like(xyz[0], math.inf).masked_fill(~xyz.isfinite().all(0), -math.inf)
    return _sample(
        nearest, lambda last: squared_distances(xyz, points[batch, last, None])[:, 0], num_samples
    )


def _sample_by_distances(distances: Tensor, num_samples: int) -> Tensor:
    if distances.ndim == 2:
        return as_batch_of_one(_sample_by_distances, distances, num_samples=num_samples)
    batch = torch.arange(distances.shape[0], device=distances.device)
    nearest = widened(distances.new_full(distances.shape[:2], math.inf))
    return _sample(nearest, lambda last: widened(distances[batch, last].detach()), num_samples)


def _sample(nearest: Tensor, distances_from: Callable[[Tensor], Tensor], count: int) -> Tensor:
    count = plain(count)
    samples = torch.zeros(nearest.shape[0], count, dtype=torch.int64, device=nearest.device)
    for step in range(1, count if nearest.numel() else 0):
        distances = distances_from(samples[:, step - 1])
        nearest = torch.where(distances < nearest, distances, nearest)
        samples[:, step] = nearest.argmax(1)
    return samples
