import torch

from ... import reference
from ...ops.pooling.lift_splat import lift_splat
from ..inputs import random_coords
from ..record import Record
from ..sample import Arguments


def _inputs(
    batch: int = 2, depths: int = 5, pixels: int = 4, channels: int = 3, width: int = 4
) -> Arguments:
    grid_size, frustum = (width, 3, 2), (batch, 2, depths, 3, pixels)
    return {
        "depth": torch.rand(frustum),
        "context": torch.randn(batch, 2, channels, 3, pixels),
        "plan": reference.splat_plan(random_coords(grid_size, *frustum), grid_size, keep_z=True),
    }


RECORDS = [
    Record(
        name="lift_splat",
        function=lift_splat,
        reference=reference.lift_splat,
        inputs=_inputs,
        large={"depths": 40, "pixels": 120, "channels": 16, "width": 130},
        differentiable=("depth", "context"),
        typed_as=("depth", "context"),
        tolerance=4,
        gradient_tolerance=4,
        exports_to_onnx=True,
    )
]
