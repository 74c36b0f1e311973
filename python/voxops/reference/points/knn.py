import math

import torch.nn.functional as F
from torch import Tensor

from .._common.pairs import concatenate, in_chunks, squared_distances, xyz_planes


def knn(points: Tensor, queries: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """See `voxops.knn`. The distances have no gradient here."""
    xyz = xyz_planes(points)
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
