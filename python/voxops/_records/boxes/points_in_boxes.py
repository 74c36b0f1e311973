from dataclasses import replace

from ... import reference
from ...ops.boxes.points_in_boxes import points_in_boxes, points_in_boxes_mask
from ..inputs import (
    random_boxes,
    random_lengths,
    random_points,
    with_an_empty_cloud,
    with_non_finite,
    with_ties,
)
from ..record import Record
from ..sample import Arguments


def _inputs(batch: int = 2, points: int = 50, boxes: int = 5) -> Arguments:
    return {"points": random_points(batch, points), "boxes": random_boxes(batch, boxes)}


def _stacked_inputs(batch: int = 3, points: int = 50, boxes: int = 5) -> Arguments:
    lengths, box_lengths = random_lengths(batch, points), random_lengths(batch, boxes)
    return {
        "points": random_points(int(lengths.sum())),
        "boxes": random_boxes(int(box_lengths.sum())),
        "lengths": lengths,
        "box_lengths": box_lengths,
    }


def _edge_cases(arguments: Arguments) -> Arguments:
    changes = {name: with_non_finite(with_ties(arguments[name])) for name in ("points", "boxes")}
    return changes | with_an_empty_cloud(arguments, "box_lengths")


_FIRST = Record(
    name="points_in_boxes",
    function=points_in_boxes,
    reference=reference.points_in_boxes,
    inputs=_inputs,
    large={"points": 20_000, "boxes": 40},
    variants=[{"origin": "center"}],
    edge_cases=_edge_cases,
    geometry=("points", "boxes"),
    extra_columns=("points", "boxes"),
    batch_is_optional=True,
    exports_to_onnx=True,
)

RECORDS = [
    _FIRST,
    replace(
        _FIRST,
        name="points_in_boxes_mask",
        function=points_in_boxes_mask,
        reference=reference.points_in_boxes_mask,
    ),
    replace(
        _FIRST, name="points_in_boxes_stacked", inputs=_stacked_inputs, batch_is_optional=False
    ),
]
