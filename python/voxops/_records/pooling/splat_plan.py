import torch

from ... import reference
from ...ops.pooling.splat_plan import build_csr, splat_plan
from ...reference.pooling.splat_plan import _build_csr
from ..inputs import random_coords
from ..record import Record
from ..sample import Arguments


def _inputs(
    batch: int = 2, cameras: int = 2, depths: int = 5, pixels: int = 4, width: int = 4
) -> Arguments:
    grid_size = (width, 3, 2)
    coords = random_coords(grid_size, batch, cameras, depths, 3, pixels)
    return {"coords": coords, "grid_size": grid_size}


def _csr_inputs(batch: int = 3, entries: int = 40, rows: int = 7) -> Arguments:
    return {
        "rows": torch.randint(-1, rows + 2, (batch, entries)),
        "columns": torch.randint(-1, 9, (batch, entries)),
        "row_count": rows,
    }


RECORDS = [
    Record(
        name="splat_plan",
        function=splat_plan,
        reference=reference.splat_plan,
        inputs=_inputs,
        large={"depths": 40, "pixels": 200, "width": 130},
        variants=[{"keep_z": True}],
        with_output_size=lambda n: {"grid_size": (n, 1, 1)},
        exports_to_onnx=True,
    ),
    Record(
        name="list_points",
        function=build_csr,
        reference=_build_csr,
        inputs=_csr_inputs,
        large={"entries": 50_000, "rows": 900},
        with_output_size=lambda n: {"row_count": n},
    ),
]
