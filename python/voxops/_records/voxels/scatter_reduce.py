import torch

from ... import reference
from ...ops.voxels.scatter_reduce import scatter_reduce
from ..inputs import with_non_finite, with_ties
from ..record import Record
from ..sample import Arguments


def _inputs(rows: int = 30, channels: int = 4, cells: int = 12) -> Arguments:
    return {
        "features": torch.randn(rows, channels),
        "index": torch.randint(-1, cells, (rows,)),
        "size": -(-cells // 16) * 16,  # some stay empty
        "reduce": "max",
    }


RECORDS = [
    Record(
        name="scatter_reduce",
        function=scatter_reduce,
        reference=reference.scatter_reduce,
        inputs=_inputs,
        large={"rows": 40_000, "channels": 20, "cells": 5000},
        variants=[{"reduce": "sum"}, {"reduce": "mean"}, {"reduce": "min", "return_indices": True}],
        edge_cases=lambda given: {"features": with_non_finite(with_ties(given["features"]))},
        differentiable=("features",),
        tolerance=4,
        gradient_tolerance=1,
        with_output_size=lambda n: {"size": n},
    )
]
