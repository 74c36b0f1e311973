"""OpenPCDet takes a point to be in a box if it is only just beyond a side face."""

from torch import Tensor

from ..._checks import Check
from ..._widening import widened

GPU_MARGIN, CPU_MARGIN = 1e-5, 1e-2


def with_margin(check: Check, boxes: Tensor, margin: float) -> Tensor:
    check.tensors(boxes=boxes)
    check.floats(boxes=boxes)
    if boxes.shape[-1:] != (7,):
        check.bad_shape("boxes", boxes, "(..., 7)")
    larger = widened(boxes.detach()).clone()
    larger[..., 3:5] += 2 * margin
    return larger
