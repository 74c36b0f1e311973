import torch
from torch import Tensor

from ..._inputs import Lengths, as_batch_of_one, comparable, plain
from .._common.pairs import concatenate, first_hits, in_chunks, squared_distances, xyz_planes
from .._common.stacks import each_pair


def ball_query(
    points: Tensor,
    centers: Tensor,
    radius: float,
    num_samples: int,
    *,
    min_radius: float = 0.0,
    lengths: Lengths | None = None,
    center_lengths: Lengths | None = None,
) -> tuple[Tensor, Tensor]:
    """See `voxops.ball_query`."""
    radius, num_samples, min_radius = plain((radius, num_samples, min_radius))
    if lengths is not None:
        parts = []
        for first, cloud, own in each_pair(points, lengths, centers, center_lengths):
            indices, counts = ball_query(cloud, own, radius, num_samples, min_radius=min_radius)
            parts.append((first + indices, counts))
        return concatenate(parts, 0)
    if points.ndim == 2:
        arguments = points, centers, radius, num_samples
        return as_batch_of_one(ball_query, *arguments, min_radius=min_radius)
    points, centers = comparable(points, centers)
    xyz = xyz_planes(points)
    least, limit = torch.tensor([min_radius, radius], dtype=xyz.dtype).square().tolist()
    squares = (squared_distances(xyz, part) for part in in_chunks(centers, points))
    hits = ((square == 0) | ((square >= least) & (square < limit)) for square in squares)
    indices, counts = concatenate([first_hits(hit, num_samples) for hit in hits])
    filled = torch.arange(num_samples, device=points.device) < counts[..., None]
    return torch.where(filled, indices, indices[..., :1] * filled[..., :1]), counts
