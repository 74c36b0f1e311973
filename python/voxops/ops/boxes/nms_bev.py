import torch
from torch import Tensor

from ... import _core, reference
from ..._checks import FLOAT_TYPES, INDEX_TYPES, Check
from ..._inputs import first_columns
from ..._runtime import as_output, to_dlpack
from ..._torch.library import define

_check = Check("nms_bev")


def nms_bev(
    boxes: Tensor, scores: Tensor, iou_threshold: float, *, labels: Tensor | None = None
) -> Tensor:
    """Keeps each box unless its `box_iou_bev` with a better, kept one is above the threshold.

    Tied scores keep their order, and NaN is the worst.

    Args:
        boxes: (N, 7 or more) or (N, 5), as for `box_iou_bev`.
        scores: (N,).
        iou_threshold: At least 0.
        labels: (N,), int32 or int64. A box then suppresses only those with its own label.

    Returns:
        The int64 indices of the kept boxes, best first.
    """
    _check.tensors(boxes=boxes, scores=scores, **({} if labels is None else {"labels": labels}))
    _check.box_list("boxes", boxes, bev=True)
    if labels is None:
        labels = scores.new_zeros((), dtype=torch.int32).expand(scores.shape)
    threshold = _check.number("iou_threshold", iou_threshold)
    kept: Tensor = _nms(first_columns(boxes, 7), scores, labels, threshold)
    return kept


def _check_arguments(boxes: Tensor, scores: Tensor, labels: Tensor, threshold: float) -> None:
    _check.boxes("boxes", boxes, (5, 7))
    for name, tensor, types in (("scores", scores, FLOAT_TYPES), ("labels", labels, INDEX_TYPES)):
        _check.dtype(name, tensor, types)
        _check.shape(name, tensor, boxes.shape[:1])
    if not threshold >= 0:
        _check.fail(ValueError, "iou_threshold", "be at least 0", threshold)


def _fake(boxes: Tensor, scores: Tensor, labels: Tensor, threshold: float) -> Tensor:
    _check_arguments(boxes, scores, labels, threshold)
    return boxes.new_empty(torch.library.get_ctx().new_dynamic_size(), dtype=torch.int64)


def _native(boxes: Tensor, scores: Tensor, labels: Tensor, threshold: float) -> Tensor:
    _check_arguments(boxes, scores, labels, threshold)
    kept = boxes.new_empty(boxes.shape[0], dtype=torch.int64)
    count = kept.new_empty(1)
    _core.nms_bev(
        *map(to_dlpack, (boxes, scores, labels)), threshold, as_output(kept), as_output(count)
    )
    return kept[: int(count)]


def _portable(boxes: Tensor, scores: Tensor, labels: Tensor, threshold: float) -> Tensor:
    _check_arguments(boxes, scores, labels, threshold)
    return reference.nms_bev(boxes, scores, threshold, labels=labels)


_nms = define(
    "nms_bev(Tensor boxes, Tensor scores, Tensor labels, float iou_threshold) -> Tensor",
    allocate=_fake,
    native=_native,
    portable=_portable,
    sized_by_data=True,
)
