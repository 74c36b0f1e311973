import torch

from ... import reference
from ...ops.sampling.deform_conv2d import deform_conv2d
from ..inputs import with_non_finite
from ..record import Record
from ..sample import Arguments


def _inputs(
    batch: int = 2, channels: int = 2, outputs: int = 2, height: int = 3, width: int = 4
) -> Arguments:
    """A 3 x 1 kernel, in two groups of `outputs`. Three groups of 2 x `channels` have offsets."""
    return {
        "input": torch.randn(batch, 6 * channels, height, width),
        "offset": torch.randn(batch, 18, height, width),
        "weight": torch.randn(2 * outputs, 3 * channels, 3, 1),
        "bias": torch.randn(2 * outputs),
        "padding": (1, 0),
        "mask": torch.rand(batch, 9, height, width),
    }


RECORDS = [
    Record(
        name="deform_conv2d",
        function=deform_conv2d,
        reference=reference.deform_conv2d,
        inputs=_inputs,
        large={"channels": 8, "outputs": 20, "height": 20, "width": 37},
        variants=[{"bias": None, "mask": None, "padding": (2, 0), "dilation": 2}],
        edge_cases=lambda arguments: {"offset": with_non_finite(arguments["offset"])},
        differentiable=("input", "offset", "weight", "bias", "mask"),
        tolerance=16,
        gradient_tolerance=16,
        exports_to_onnx=True,
    )
]
