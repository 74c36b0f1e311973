import math

import torch.nn.functional as F
from torch import Tensor

from ..._inputs import as_batch_of_one, comparable, plain
from .._common.pairs import concatenate, in_chunks, squared_distances, xyz_planes


def knn(points: Tensor, queries: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """See `voxops.knn`. The distances have no gradient here."""
    k = plain(k)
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
