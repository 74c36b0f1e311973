import torch

from ... import reference
from ...ops.voxels.voxelize import voxel_coords, voxelize
from ..inputs import random_points, with_non_finite, with_ties
from ..record import Record
from ..sample import Arguments

_GRID = {"voxel_size": (2.0, 1.0, 3.0), "point_range": (0.0, 0.0, 0.0, 6.0, 5.0, 6.0)}


def _inputs(
    points: int = 50, features: int = 2, max_points: int = 3, max_voxels: int = 20
) -> Arguments:
    scan = torch.cat([random_points(points), torch.randn(points, features)], 1)
    return {"points": scan, **_GRID, "max_points": max_points, "max_voxels": max_voxels}


def _coords_inputs(batch: int = 2, points: int = 50) -> Arguments:
    return {"points": random_points(batch, points), **_GRID}


def _edge_cases(arguments: Arguments) -> Arguments:
    return {"points": with_non_finite(with_ties(arguments["points"]))}


RECORDS = [
    Record(
        name="voxelize",
        function=voxelize,
        reference=reference.voxelize,
        inputs=_inputs,
        large={"points": 70_000, "max_points": 5, "max_voxels": 90},
        variants=[{"voxel_size": (0.5, 0.5, 2.0)}],
        edge_cases=_edge_cases,
        differentiable=("points",),
        with_output_size=lambda n: {"max_points": n},
        sized_by_data=True,
    ),
    Record(
        name="voxel_coords",
        function=voxel_coords,
        reference=reference.voxel_coords,
        inputs=_coords_inputs,
        large={"points": 70_000},
        edge_cases=_edge_cases,
        geometry=("points",),
        extra_columns=("points",),
        batch_is_optional=True,
        exports_to_onnx=True,
    ),
]
