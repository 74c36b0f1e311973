import math

import torch.nn.functional as F
from torch import Tensor

from ..._inputs import Lengths, as_batch_of_one, comparable, plain
from .._common.pairs import concatenate, in_chunks, squared_distances, xyz_planes
from .._common.stacks import each_pair


def knn(
    points: Tensor,
    queries: Tensor,
    k: int,
    *,
    lengths: Lengths | None = None,
    query_lengths: Lengths | None = None,
) -> tuple[Tensor, Tensor]:
    """See `voxops.knn`. The distances have no gradient here."""
    k = plain(k)
    if lengths is not None:
        parts = []
        for first, cloud, own in each_pair(points, lengths, queries, query_lengths):
            distances, indices = knn(cloud, own, k)
            parts.append((distances, first + indices))
        return concatenate(parts, 0)
    if points.ndim == 2:
        return as_batch_of_one(knn, points, queries, k)
    cloud, queries = comparable(points, queries)
    xyz = xyz_planes(cloud)
    found = [_least(squared_distances(xyz, part), k) for part in in_chunks(queries, points)]
    squares, indices = concatenate(found)
    missing = squares.isnan()
    distances = squares.sqrt().masked_fill(missing, math.inf)
    return distances.to(points.dtype), indices.masked_fill(missing, 0)


def _least(squares: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """NaN sorts last."""
    padded = F.pad(squares, (0, max(k - squares.shape[-1], 0)), value=math.nan)
    values, indices = padded.sort(stable=True)
    return values[..., :k].clone(), indices[..., :k].clone()
