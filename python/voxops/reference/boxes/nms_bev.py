import torch
from torch import Tensor

from ..._inputs import plain
from ..._widening import widened
from .._common.overlap import as_prisms, measure_overlap
from .._common.pairs import chunk_size

_TEMPORARIES = 8
# A round's survivors strike boxes off before the next, so that fewer pairs are measured.
_FEWEST_ROWS, _MOST_ROWS = 64, 1024


def nms_bev(
    boxes: Tensor, scores: Tensor, iou_threshold: float, *, labels: Tensor | None = None
) -> Tensor:
    """See `voxops.nms_bev`."""
    remaining = (-scores.detach()).argsort(stable=True)  # NaN sorts last
    prisms, dtype = as_prisms(boxes.detach(), None), widened(boxes).dtype
    kept, threshold = [remaining[:0]], plain(iou_threshold)
    while len(remaining) > 0:
        others = prisms[remaining]
        best = remaining[: min(max(chunk_size(others, _TEMPORARIES), _FEWEST_ROWS), _MOST_ROWS)]
        beats = measure_overlap(prisms[best, None], others, "iou").to(dtype) > threshold
        if labels is not None:
            beats &= labels[best, None] == labels[remaining]
        alive = _survivors(beats[:, : len(best)].triu(1))
        kept.append(best[alive])
        remaining = remaining[len(best) :][~beats[alive, len(best) :].any(0)]
    return torch.cat(kept)


def _survivors(beats: Tensor) -> Tensor:
    """The boxes that no survivor beats. Each pass settles one more link of every chain."""
    alive = beats.new_ones(len(beats))
    while not torch.equal(alive, unbeaten := ~(beats & alive[:, None]).any(0)):
        alive = unbeaten
    return alive
