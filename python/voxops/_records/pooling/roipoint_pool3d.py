import torch

from ... import reference
from ...ops.pooling.roipoint_pool3d import roipoint_pool3d
from ..inputs import random_boxes, random_points, with_non_finite
from ..record import Record
from ..sample import Arguments


def _inputs(
    batch: int = 2, points: int = 60, channels: int = 4, boxes: int = 5, samples: int = 6
) -> Arguments:
    return {
        "points": random_points(batch, points),
        "features": torch.randn(batch, points, channels),
        "boxes": random_boxes(batch, boxes),
        "num_samples": samples,
    }


RECORDS = [
    Record(
        name="roipoint_pool3d",
        function=roipoint_pool3d,
        reference=reference.roipoint_pool3d,
        inputs=_inputs,
        large={"points": 20_000, "channels": 16, "boxes": 40, "samples": 100},
        variants=[{"origin": "center"}],
        edge_cases=lambda arguments: {"points": with_non_finite(arguments["points"])},
        differentiable=("points", "features"),
        geometry=("points", "boxes"),
        typed_as=("features",),
        extra_columns=("points", "boxes"),
        batch_is_optional=True,
        widened_by_autocast=("points", "boxes"),
        gradient_tolerance=4,
        with_output_size=lambda n: {"num_samples": n},
    )
]
