from ... import reference
from ...ops.boxes.box_iou import box_iou3d, box_iou_bev
from ..inputs import random_boxes, with_non_finite, with_ties
from ..record import Record
from ..sample import Arguments


def _inputs(boxes: int = 12) -> Arguments:
    return {"a": random_boxes(boxes), "b": random_boxes(boxes), "differentiable": True}


def _edge_cases(arguments: Arguments) -> Arguments:
    return {name: with_non_finite(with_ties(arguments[name])) for name in "ab"}


RECORDS = [
    Record(
        name="box_iou_bev",
        function=box_iou_bev,
        reference=reference.box_iou_bev,
        inputs=_inputs,
        large={"boxes": 300},
        variants=[{"aligned": True}],
        edge_cases=_edge_cases,
        differentiable=("a", "b"),
        geometry=("a", "b"),
        typed_as=("a", "b"),
        extra_columns=("a", "b"),
        widened_by_autocast=("a", "b"),
        tolerance=8,
        gradient_tolerance=16,
        needs_float64=True,
    ),
    Record(
        name="box_iou3d",
        function=box_iou3d,
        reference=reference.box_iou3d,
        inputs=_inputs,
        large={"boxes": 300},
        variants=[{"origin": "center"}, {"origin": "center", "aligned": True}],
        edge_cases=_edge_cases,
        differentiable=("a", "b"),
        geometry=("a", "b"),
        typed_as=("a", "b"),
        extra_columns=("a", "b"),
        widened_by_autocast=("a", "b"),
        tolerance=8,
        gradient_tolerance=16,
        needs_float64=True,
    ),
]
