import torch

from ... import reference
from ...ops.boxes.nms_bev import nms_bev
from ..inputs import random_boxes, with_non_finite, with_ties
from ..record import Record
from ..sample import Arguments


def _inputs(boxes: int = 30) -> Arguments:
    return {
        "boxes": random_boxes(boxes),
        "scores": torch.rand(boxes),
        "iou_threshold": 0.3,
        "labels": torch.randint(2, (boxes,)),
    }


RECORDS = [
    Record(
        name="nms_bev",
        function=nms_bev,
        reference=reference.nms_bev,
        inputs=_inputs,
        large={"boxes": 3000},
        variants=[{"labels": None}],
        edge_cases=lambda arguments: {"scores": with_non_finite(with_ties(arguments["scores"]))},
        geometry=("boxes",),
        extra_columns=("boxes",),
        needs_float64=True,
        sized_by_data=True,
    )
]
