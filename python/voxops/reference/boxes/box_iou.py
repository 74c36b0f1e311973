import torch
from torch import Tensor

from ..._inputs import plain
from .._common.overlap import as_prisms, measure_overlap
from .._common.pairs import in_chunks

_TEMPORARIES = 8


def box_iou_bev(a: Tensor, b: Tensor, *, aligned: bool = False) -> Tensor:
    """See `voxops.box_iou_bev`."""
    return _overlap(a, b, "iou", None, aligned)


def box_iou3d(a: Tensor, b: Tensor, *, origin: str = "bottom", aligned: bool = False) -> Tensor:
    """See `voxops.box_iou3d`."""
    return _overlap(a, b, "iou", plain(origin), aligned)


def _overlap_bev(a: Tensor, b: Tensor, measure: str, aligned: bool = False) -> Tensor:
    return _overlap(a, b, measure, None, aligned)


def _overlap(a: Tensor, b: Tensor, measure: str, origin: str | None, aligned: bool) -> Tensor:
    """Seen from above if `origin` is None."""
    first, second = as_prisms(a, origin), as_prisms(b, origin)
    if aligned:
        result = measure_overlap(first, second, measure)
    else:
        parts = in_chunks(first, second, _TEMPORARIES)
        result = torch.cat([measure_overlap(part[:, None], second, measure) for part in parts])
    return result.to(torch.promote_types(a.dtype, b.dtype))
