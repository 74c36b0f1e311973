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
    return _roipoint_pool3d(points, features, boxes, num_samples, origin)[:2]


def _roipoint_pool3d(
    points: Tensor, features: Tensor, boxes: Tensor, slots: int, origin: str
) -> tuple[Tensor, Tensor, Tensor]:
    """Returns also the point in each slot, or -1."""
    batches, count, _ = points.shape
    xyz = widened(points.detach()).movedim(-1, 0).contiguous()
    groups = _with_axes(boxes).split(max(_PAIRS_AT_ONCE // max(batches * count, 1), 1), dim=1)
    found = [_first_hits(_inside(xyz, group, origin), slots) for group in groups]
    indices, counts = (torch.cat(parts, 1) for parts in zip(*found, strict=True))

    rows = F.pad(torch.cat([widened(points), widened(features)], -1), (0, 0, 1, 0))
    pooled = rows.flatten(0, 1).index_select(0, _rows_of(indices, count))
    return pooled.view(*indices.shape, rows.shape[-1]).to(features.dtype), counts, indices


def _roipoint_pool3d_backward(grad_pooled: Tensor, indices: Tensor, count: int) -> Tensor:
    """The gradients of points and features side by side, unrounded: (B, N, 3 + C)."""
    batches, _, _, columns = grad_pooled.shape
    grads = widened(grad_pooled).flatten(0, 2)
    sums = grads.new_zeros(batches * (count + 1), columns)
    sums.index_add_(0, _rows_of(indices, count), grads)
    return sums.view(batches, count + 1, columns)[:, 1:]


def _rows_of(indices: Tensor, count: int) -> Tensor:
    """Counts through the whole batch, with a spare row for index -1 before each cloud."""
    batch = torch.arange(indices.shape[0], device=indices.device)[:, None, None]
    return (indices + 1 + (count + 1) * batch).flatten()


def _with_axes(boxes: Tensor) -> Tensor:
    """With yaw's cosine and sine in its place. They need float64, which some devices lack."""
    boxes = widened(boxes.detach())
    yaw = boxes[..., 6:].cpu().double()
    axes = torch.cat([yaw.cos(), yaw.sin()], -1).to(boxes.dtype)
    return torch.cat([boxes[..., :6], axes.to(boxes.device)], -1)


def _inside(xyz: Tensor, boxes: Tensor, origin: str) -> Tensor:
    """(3, B, N) and (B, M, 8) to (B, M, N)."""
    x, y, z, length, width, height, cos, sin = boxes[..., None].unbind(2)
    dx, dy, dz = (p[:, None] - centre for p, centre in zip(xyz, (x, y, z), strict=True))
    level = (dz >= 0) & (dz <= height) if origin == "bottom" else dz.abs() <= height / 2
    along, across = dx * cos + dy * sin, dy * cos - dx * sin
    inside: Tensor = level & (along.abs() < length / 2) & (across.abs() < width / 2)
    return inside


def _first_hits(inside: Tensor, slots: int) -> tuple[Tensor, Tensor]:
    """The point in each slot, or -1, and the number of distinct ones."""
    rank = inside.cumsum(-1, dtype=torch.int32)
    counts = rank[..., -1:].sum(-1).clamp(max=slots)
    wanted = torch.arange(slots, device=inside.device) % counts.clamp(min=1)[..., None] + 1
    return torch.where(counts[..., None] > 0, torch.searchsorted(rank, wanted.int()), -1), counts
