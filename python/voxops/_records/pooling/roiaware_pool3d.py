import torch

from ... import reference
from ...ops.pooling.roiaware_pool3d import roiaware_pool3d
from ..inputs import random_boxes, random_points, with_non_finite, with_ties
from ..record import Record
from ..sample import Arguments


def _inputs(points: int = 200, channels: int = 3, boxes: int = 4, cells: int = 2) -> Arguments:
    return {
        "points": random_points(points),
        "features": torch.randn(points, channels),
        "boxes": random_boxes(boxes),
        "output_size": (cells, 3, 2),
    }


def _edge_cases(arguments: Arguments) -> Arguments:
    return {name: with_non_finite(with_ties(arguments[name])) for name in ("points", "features")}


RECORDS = [
    Record(
        name="roiaware_pool3d",
        function=roiaware_pool3d,
        reference=reference.roiaware_pool3d,
        inputs=_inputs,
        large={"points": 10_000, "channels": 40, "boxes": 60, "cells": 9},
        variants=[{"reduce": "mean", "origin": "center"}, {"reduce": "mean", "max_points": 2}],
        edge_cases=_edge_cases,
        differentiable=("features",),
        geometry=("points", "boxes"),
        typed_as=("features",),
        extra_columns=("points", "boxes"),
        widened_by_autocast=("points", "boxes"),
        tolerance=4,
        gradient_tolerance=4,
        with_output_size=lambda n: {"output_size": (n, 1, 1)},
    )
]
