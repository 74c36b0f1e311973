import torch

from ... import reference
from ...ops.sampling.deformable_attention import deformable_attention
from ..inputs import packed_maps, with_non_finite
from ..record import Record
from ..sample import Arguments


def _inputs(
    batch: int = 2,
    heads: int = 3,
    channels: int = 4,
    width: int = 5,
    queries: int = 6,
    points: int = 2,
) -> Arguments:
    shapes, starts, rows = packed_maps([(4, width), (2, width // 2)])
    return {
        "value": torch.randn(batch, rows, heads, channels),
        "shapes": shapes,
        "locations": torch.rand(batch, queries, heads, 2, points, 2) * 1.4 - 0.2,
        "weights": torch.randn(batch, queries, heads, 2, points),
        "starts": starts,
    }


RECORDS = [
    Record(
        name="deformable_attention",
        function=deformable_attention,
        reference=reference.deformable_attention,
        inputs=_inputs,
        large={"channels": 32, "width": 60, "queries": 700, "points": 3},
        variants=[{"mode": "discrete"}, {"starts": None}],
        edge_cases=lambda arguments: {"locations": with_non_finite(arguments["locations"])},
        differentiable=("value", "locations", "weights"),
        geometry=("locations", "weights"),
        tolerance=8,
        gradient_tolerance=16,
        exports_to_onnx=True,
    )
]
