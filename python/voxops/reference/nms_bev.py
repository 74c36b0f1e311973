import torch
from torch import Tensor

from .._widening import widened
from .box_iou import _measure, _prisms

_ROWS_AT_ONCE = 64


def nms_bev(
    boxes: Tensor, scores: Tensor, iou_threshold: float, *, labels: Tensor | None = None
) -> Tensor:
    """See `voxops.nms_bev`."""
    remaining = (-scores.detach()).argsort(stable=True)  # NaN sorts last
    prisms, dtype = _prisms(boxes, None), widened(boxes).dtype
    kept = [remaining[:0]]
    while len(remaining) > 0:
        best = remaining[:_ROWS_AT_ONCE]
        beats = _measure(prisms[best, None], prisms[remaining], "iou").to(dtype) > iou_threshold
        if labels is not None:
            beats &= labels[best, None] == labels[remaining]
        alive = torch.ones_like(remaining, dtype=torch.bool)
        for row, beaten in enumerate(beats.triu(1)):
            alive &= ~(beaten & alive[row])
        kept.append(best[alive[: len(best)]])
        remaining = remaining[len(best) :][alive[len(best) :]]
    return torch.cat(kept)
