import torch

from ... import reference
from ...ops.sparse.sparse_conv import sparse_conv
from ..inputs import strided_plan
from ..record import Record
from ..sample import Arguments


def _inputs(sites: int = 45, channels: int = 3, outputs: int = 4) -> Arguments:
    plan = strided_plan(sites)
    return {
        "features": torch.randn(sites, channels),
        "weight": torch.randn(outputs, channels, *plan.sources.shape[:-1]),
        "plan": plan,
        "bias": torch.randn(outputs),
    }


RECORDS = [
    Record(
        name="sparse_conv",
        function=sparse_conv,
        reference=reference.sparse_conv,
        inputs=_inputs,
        large={"sites": 5000, "channels": 16, "outputs": 32},
        variants=[{"bias": None}],
        differentiable=("features", "weight", "bias"),
        tolerance=8,
        gradient_tolerance=8,
    )
]
