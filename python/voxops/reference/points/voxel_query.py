import itertools
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from ..._inputs import comparable
from ..._widening import widened
from .._common.pairs import concatenate, first_hits, in_chunks


def _voxel_query(
    points: Tensor,
    centers: Tensor,
    cells: Tensor,
    table: Tensor,
    radius: float,
    reach: Sequence[int],
    num_samples: int,
) -> tuple[Tensor, Tensor]:
    points, centers = (widened(part.detach()) for part in comparable(points, centers))
    steps = itertools.product([0], *(range(-most, most + 1) for most in reach))
    offsets, shape = (
        torch.tensor(rows, device=cells.device) for rows in (list(steps), table.shape)
    )
    limit = points.new_tensor(radius).square()
    points = F.pad(points, (0, 0, 0, 1), value=torch.nan)  # the last stands for none
    table = table if table.numel() > 0 else table.new_zeros(1, 1, 1, 1)

    def search(own: Tensor, middles: Tensor) -> tuple[Tensor, Tensor]:
        places = middles[:, None] + offsets
        on_grid = ((places >= 0) & (places < shape)).all(2)
        rows = table[(places * on_grid[..., None]).unbind(2)].long()
        rows = torch.where(on_grid & (rows >= 0) & (rows < len(points)), rows, len(points) - 1)
        dx, dy, dz = (points[rows] - own[:, None]).unbind(2)
        hits, counts = first_hits(dx * dx + dy * dy + dz * dz <= limit, num_samples)
        filled = torch.arange(num_samples, device=rows.device) < counts[:, None]
        found = F.pad(rows, (0, 1)).gather(1, torch.where(filled, hits, hits[:, :1]))
        return found, counts

    chunks = (in_chunks(part, offsets, 4) for part in (centers, cells))
    return concatenate([search(*pair) for pair in zip(*chunks, strict=True)], 0)
