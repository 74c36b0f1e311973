import torch

from ... import reference
from ...ops.pooling.voxel_pool import voxel_pool
from ..inputs import random_coords
from ..record import Record
from ..sample import Arguments


def _inputs(batch: int = 2, points: int = 40, channels: int = 5, width: int = 4) -> Arguments:
    grid_size = (width, 3, 2)
    return {
        "coords": random_coords(grid_size, batch, 2, points),
        "features": torch.randn(batch, 2, points, channels),
        "grid_size": grid_size,
    }


RECORDS = [
    Record(
        name="voxel_pool",
        function=voxel_pool,
        reference=reference.voxel_pool,
        inputs=_inputs,
        large={"points": 15_000, "channels": 16, "width": 130},
        variants=[{"keep_z": True}],
        differentiable=("features",),
        tolerance=4,
        with_output_size=lambda n: {"grid_size": (n, 2, 1)},
        exports_to_onnx=True,
    )
]
