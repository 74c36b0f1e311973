import torch

from ... import reference
from ...ops.sparse.sparse_max_pool import sparse_max_pool
from ..inputs import strided_plan, with_non_finite, with_ties
from ..record import Record
from ..sample import Arguments


def _inputs(sites: int = 40, channels: int = 3) -> Arguments:
    return {"features": torch.randn(sites, channels), "plan": strided_plan(sites)}


RECORDS = [
    Record(
        name="sparse_max_pool",
        function=sparse_max_pool,
        reference=reference.sparse_max_pool,
        inputs=_inputs,
        large={"sites": 5000, "channels": 20},
        edge_cases=lambda given: {"features": with_non_finite(with_ties(given["features"]))},
        differentiable=("features",),
    )
]
