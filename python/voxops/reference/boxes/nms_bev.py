import torch
from torch import Tensor

from ..._inputs import plain
from ..._widening import widened
from .._common.overlap import as_prisms, measure_overlap

_ROWS_AT_ONCE = 64


def nms_bev(
    boxes: Tensor, scores: Tensor, iou_threshold: float, *, labels: Tensor | None = None
) -> Tensor:
    """See `voxops.nms_bev`."""
    remaining = (-scores.detach()).argsort(stable=True)  # NaN sorts last
    prisms, dtype = as_prisms(boxes.detach(), None), widened(boxes).dtype
    kept, threshold = [remaining[:0]], plain(iou_threshold)
    while len(remaining) > 0:
        best = remaining[:_ROWS_AT_ONCE]
        beats = measure_overlap(prisms[best, None], prisms[remaining], "iou").to(dtype) > threshold
        if labels is not None:
            beats &= labels[best, None] == labels[remaining]
        alive = torch.ones_like(remaining, dtype=torch.bool)
        for row, beaten in enumerate(beats.triu(1)):
            alive &= ~(beaten & alive[row])
        kept.append(best[alive[: len(best)]])
        remaining = remaining[len(best) :][alive[len(best) :]]
    return torch.cat(kept)
