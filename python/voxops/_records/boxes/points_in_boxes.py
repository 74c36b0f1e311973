from ... import reference
from ...ops.boxes.points_in_boxes import points_in_boxes, points_in_boxes_mask
from ..inputs import random_boxes, random_points, with_non_finite, with_ties
from ..record import Record
from ..sample import Arguments


def _inputs(batch: int = 2, points: int = 50, boxes: int = 5) -> Arguments:
    return {"points": random_points(batch, points), "boxes": random_boxes(batch, boxes)}


RECORDS = [
    Record(
        name=function.__name__,
        function=function,
        reference=getattr(reference, function.__name__),
        inputs=_inputs,
        large={"points": 20_000, "boxes": 40},
        variants=[{"origin": "center"}],
        edge_cases=lambda arguments: {
            name: with_non_finite(with_ties(arguments[name])) for name in ("points", "boxes")
        },
        geometry=("points", "boxes"),
        extra_columns=("points", "boxes"),
        batch_is_optional=True,
    )
    for function in (points_in_boxes, points_in_boxes_mask)
]
