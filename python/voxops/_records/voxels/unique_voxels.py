import torch

from ... import reference
from ...ops.voxels.unique_voxels import unique_voxels
from ..record import Record
from ..sample import Arguments


def _inputs(points: int = 90, columns: int = 3) -> Arguments:
    return {"coords": torch.randint(-1, 4 + points // 2000, (points, columns))}


RECORDS = [
    Record(
        name="unique_voxels",
        function=unique_voxels,
        reference=reference.unique_voxels,
        inputs=_inputs,
        large={"points": 60_000},
        edge_cases=lambda given: {"coords": given["coords"] << 40},  # too wide for one key
        sized_by_data=True,
    )
]
