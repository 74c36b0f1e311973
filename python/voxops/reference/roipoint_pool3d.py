import torch
import torch.nn.functional as F
from torch import Tensor

from ._types import widened

# Boxes are tested a few at a time: this many point-box pairs bounds memory and stays in cache.
_PAIRS_AT_ONCE = 1 << 20


def roipoint_pool3d(
    points: Tensor,
    features: Tensor,
    boxes: Tensor,
    num_samples: int = 512,
    *,
    origin: str = "bottom",
) -> tuple[Tensor, Tensor]:
    """See `voxops.roipoint_pool3d`."""
    batches, count, _ = points.shape
    xyz = widened(points.detach()).movedim(-1, 0).contiguous()
    groups = widened(boxes.detach()).split(max(_PAIRS_AT_ONCE // max(batches * count, 1), 1), dim=1)
    found = [_first_hits(_inside(xyz, group, origin), num_samples) for group in groups]
    indices, counts = (torch.cat(parts, 1) for parts in zip(*found, strict=True))

    rows = torch.cat([widened(points), widened(features)], -1)
    rows = F.pad(rows, (0, 0, 0, 1))  # an empty box's index is N: this row of zeros
    indices = indices + (count + 1) * torch.arange(batches, device=points.device)[:, None, None]
    pooled = rows.flatten(0, 1).index_select(0, indices.flatten())
    return pooled.view(*indices.shape, rows.shape[-1]).to(features.dtype), counts


def _inside(xyz: Tensor, boxes: Tensor, origin: str) -> Tensor:
    """(3, B, N) and (B, M, 7) to (B, M, N)."""
    x, y, z, length, width, height, yaw = boxes[..., None].unbind(2)
    dx, dy, dz = (p[:, None] - centre for p, centre in zip(xyz, (x, y, z), strict=True))
    cos, sin = yaw.double().cos().to(yaw.dtype), yaw.double().sin().to(yaw.dtype)
    level = (dz >= 0) & (dz <= height) if origin == "bottom" else dz.abs() <= height / 2
    along, across = dx * cos + dy * sin, dy * cos - dx * sin
    inside: Tensor = level & (along.abs() < length / 2) & (across.abs() < width / 2)
    return inside


def _first_hits(inside: Tensor, slots: int) -> tuple[Tensor, Tensor]:
    """The point in each slot, or N, and the number of distinct ones."""
    rank = inside.cumsum(-1, dtype=torch.int32)
    counts = rank[..., -1:].sum(-1).clamp(max=slots)
    wanted = torch.arange(slots, device=inside.device) % counts.clamp(min=1)[..., None] + 1
    return torch.searchsorted(rank, wanted.int()), counts
