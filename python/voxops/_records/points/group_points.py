import torch

from ... import reference
from ...ops.points.group_points import group_points
from ..inputs import random_indices
from ..record import Record
from ..sample import Arguments


def _inputs(batch: int = 2, channels: int = 5, points: int = 9, groups: int = 7) -> Arguments:
    return {
        "features": torch.randn(batch, channels, points),
        "indices": random_indices(points, batch, groups, 4),
    }


RECORDS = [
    Record(
        name="group_points",
        function=group_points,
        reference=reference.group_points,
        inputs=_inputs,
        large={"channels": 40, "points": 500, "groups": 2000},
        differentiable=("features",),
        batch_is_optional=True,
        gradient_tolerance=4,
        exports_to_onnx=True,
    )
]
