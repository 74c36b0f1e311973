import torch

from ... import reference
from ...ops.points.interpolate_points import interpolate_points
from ..inputs import random_indices
from ..record import Record
from ..sample import Arguments


def _inputs(
    batch: int = 2, channels: int = 5, points: int = 9, targets: int = 7, k: int = 3
) -> Arguments:
    indices = random_indices(points, batch, targets, k)
    return {
        "features": torch.randn(batch, channels, points),
        "indices": indices,
        "weights": torch.rand(indices.shape),
    }


RECORDS = [
    Record(
        name="interpolate_points",
        function=interpolate_points,
        reference=reference.interpolate_points,
        inputs=_inputs,
        large={"channels": 40, "points": 500, "targets": 3000},
        differentiable=("features", "weights"),
        geometry=("weights",),
        batch_is_optional=True,
        tolerance=4,
        gradient_tolerance=4,
        exports_to_onnx=True,
    )
]
