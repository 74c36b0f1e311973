import torch

from ...ops.points.voxel_query import voxel_query
from ...reference.points.voxel_query import _voxel_query
from ..inputs import random_coords, random_points, with_non_finite, with_ties
from ..record import Record
from ..sample import Arguments


def _inputs(points: int = 40, centers: int = 12, width: int = 5, samples: int = 4) -> Arguments:
    shape = 2, 3, 4, width
    return {
        "points": random_points(points),
        "centers": random_points(centers),
        "cells": random_coords(shape, centers),
        "table": torch.randint(-points - 1, points + 1, shape),
        "radius": 3.5,
        "reach": (1, 2, 1),
        "num_samples": samples,
    }


def _edge_cases(arguments: Arguments) -> Arguments:
    return {name: with_non_finite(with_ties(arguments[name])) for name in ("points", "centers")}


RECORDS = [
    Record(
        name="voxel_query",
        function=voxel_query,
        reference=_voxel_query,
        inputs=_inputs,
        large={"points": 5000, "centers": 8000, "width": 90, "samples": 16},
        edge_cases=_edge_cases,
        geometry=("points", "centers"),
        with_output_size=lambda n: {"num_samples": n},
    )
]
