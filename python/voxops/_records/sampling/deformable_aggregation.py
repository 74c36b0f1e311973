import torch

from ... import reference
from ...ops.sampling.deformable_aggregation import deformable_aggregation
from ..inputs import packed_maps, with_non_finite
from ..record import Record
from ..sample import Arguments


def _inputs(
    batch: int = 2, channels: int = 4, width: int = 5, anchors: int = 6, points: int = 3
) -> Arguments:
    """Two cameras of two levels, and three groups of `channels`."""
    shapes, starts, rows = packed_maps([(4, width), (2, width // 2), (3, width), (1, width)])
    return {
        "features": torch.randn(batch, rows, 3 * channels),
        "shapes": shapes.view(2, 2, 2),
        "starts": starts.view(2, 2),
        "locations": torch.rand(batch, anchors, points, 2, 2) * 1.4 - 0.2,
        "weights": torch.randn(batch, anchors, points, 2, 2, 3),
    }


RECORDS = [
    Record(
        name="deformable_aggregation",
        function=deformable_aggregation,
        reference=reference.deformable_aggregation,
        inputs=_inputs,
        large={"channels": 32, "width": 60, "anchors": 400},
        edge_cases=lambda arguments: {"locations": with_non_finite(arguments["locations"])},
        differentiable=("features", "locations", "weights"),
        geometry=("locations", "weights"),
        tolerance=8,
        gradient_tolerance=16,
        exports_to_onnx=True,
    )
]
