import torch
import torch.nn.functional as F
from torch import Tensor

from ..._inputs import as_batch_of_one, plain, with_geometry
from ..._widening import widened
from .._common.inside import is_inside, with_cos_sin
from .._common.pairs import concatenate, first_hits, in_chunks, xyz_planes


def roipoint_pool3d(
    points: Tensor,
    features: Tensor,
    boxes: Tensor,
    num_samples: int = 512,
    *,
    origin: str = "bottom",
) -> tuple[Tensor, Tensor]:
    """See `voxops.roipoint_pool3d`."""
    slots, origin = plain((num_samples, origin))
    if points.ndim == 2:
        return as_batch_of_one(roipoint_pool3d, points, features, boxes, slots, origin=origin)
    wide, points, boxes = with_geometry(features, points[..., :3], boxes[..., :7])
    pooled, counts, _ = _roipoint_pool3d(points, wide, boxes, slots, origin)
    return pooled.to(features.dtype), counts


def _roipoint_pool3d(
    points: Tensor, features: Tensor, boxes: Tensor, slots: int, origin: str
) -> tuple[Tensor, Tensor, Tensor]:
    """Returns also the point in each slot, or -1."""
    xyz, count = xyz_planes(points), points.shape[1]
    groups = in_chunks(with_cos_sin(boxes), points)
    hits, counts = concatenate(
        [first_hits(is_inside(xyz, group, origin), slots) for group in groups]
    )
    repeats = torch.arange(slots, device=hits.device) % counts.clamp(min=1)[..., None]
    indices = torch.where(counts[..., None] > 0, hits.gather(2, repeats), -1)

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
    """Row indices into the flattened batch, where a padding row for -1 precedes each cloud."""
    batch = torch.arange(indices.shape[0], device=indices.device)[:, None, None]
    return (indices + 1 + (count + 1) * batch).flatten()
