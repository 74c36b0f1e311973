import torch
from torch import Tensor

from ... import reference
from ...ops.pooling.adaptive_max_pool3d import adaptive_max_pool3d, adaptive_max_pool3d_backward
from ..inputs import random_indices, with_non_finite, with_ties
from ..record import Record
from ..sample import Arguments


def _inputs(
    batch: int = 2, channels: int = 3, depth: int = 4, width: int = 7, outputs: int = 3
) -> Arguments:
    return {
        "input": torch.randn(batch, channels, depth, 5, width),
        "output_size": (2, None, outputs),
        "return_indices": True,
    }


def _gradient_inputs(
    batch: int = 2, channels: int = 3, width: int = 7, outputs: int = 3
) -> Arguments:
    indices = random_indices(4 * 5 * width, batch, channels, 2, 5, outputs)
    return {
        "grad_output": torch.randn(indices.shape),
        "input": torch.randn(batch, channels, 4, 5, width),
        "indices": indices,
    }


def _backward_into(grad_output: Tensor, input: Tensor, indices: Tensor) -> Tensor:
    out = input.new_empty(input.shape)
    adaptive_max_pool3d_backward(grad_output.detach(), input.detach(), indices, out=out)
    return out


_LARGE = {"channels": 16, "width": 500, "outputs": 170}

RECORDS = [
    Record(
        name="adaptive_max_pool3d",
        function=adaptive_max_pool3d,
        reference=reference.adaptive_max_pool3d,
        inputs=_inputs,
        large=_LARGE | {"depth": 20},
        variants=[{"output_size": 1}, {"output_size": (3, 7, 2), "return_indices": False}],
        edge_cases=lambda arguments: {"input": with_non_finite(with_ties(arguments["input"]))},
        differentiable=("input",),
        widened_by_autocast=("input",),
        must_not_be_empty=("depth", "width"),
        with_output_size=lambda n: {"output_size": (2, n, 2)},
        exports_to_onnx=True,
    ),
    Record(
        name="adaptive_max_pool3d_backward",
        function=adaptive_max_pool3d_backward,
        reference=reference.adaptive_max_pool3d_backward,
        inputs=_gradient_inputs,
        large=_LARGE,
        typed_as=("input",),
        differentiable=("grad_output",),
        tolerance=2,
    ),
    Record(
        name="adaptive_max_pool3d_backward_into",
        function=_backward_into,
        reference=reference.adaptive_max_pool3d_backward,
        inputs=_gradient_inputs,
        large=_LARGE,
        typed_as=("input",),
        tolerance=2,
        writes_argument=True,
    ),
]
