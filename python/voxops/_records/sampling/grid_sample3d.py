import itertools

import torch

from ... import reference
from ...ops.sampling.grid_sample3d import grid_sample3d
from ..inputs import with_non_finite
from ..record import Record
from ..sample import Arguments


def _inputs(
    batch: int = 2, channels: int = 3, depth: int = 3, width: int = 5, samples: int = 4
) -> Arguments:
    return {
        "input": torch.randn(batch, channels, depth, 4, width),
        "grid": torch.rand(batch, 2, 3, samples, 3) * 2.6 - 1.3,
    }


def _edge_cases(arguments: Arguments) -> Arguments:
    grid = with_non_finite(arguments["grid"])
    if arguments.get("padding_mode") == "reflection":
        # A huge coordinate has no digits left to say where it is reflected to.
        grid = grid.where(~grid.isfinite(), grid.clamp(max=1000))
    return {"grid": grid}


_SAMPLINGS = itertools.product(
    ["bilinear", "nearest", "bicubic"], ["zeros", "border", "reflection"], [False, True]
)

RECORDS = [
    Record(
        name="grid_sample3d",
        function=grid_sample3d,
        reference=reference.grid_sample3d,
        inputs=_inputs,
        large={"channels": 16, "depth": 20, "width": 37, "samples": 5000},
        variants=[
            {"mode": mode, "padding_mode": padding, "align_corners": aligned}
            for mode, padding, aligned in _SAMPLINGS
        ][1:],
        edge_cases=_edge_cases,
        differentiable=("input", "grid"),
        geometry=("grid",),
        widened_by_autocast=("input", "grid"),
        tolerance=16,
        gradient_tolerance=16,
        exports_to_onnx=True,
    )
]
