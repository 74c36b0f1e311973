from collections.abc import Sequence
from functools import partial
from typing import Any

from torch import Tensor

from ... import _core, reference
from ..._checks import Check
from ..._inputs import Integers, with_geometry
from ..._runtime import as_output, to_dlpack
from ..._torch.library import define
from ..._torch.second_order import differentiate_through, save_for_second_order
from ...reference.sampling.deformable_aggregation import _aggregate_backward
from ._deformable import (
    allocate_gradients,
    as_core_inputs,
    check_types,
    differentiate_by,
    fill_gradients,
    save_inputs,
    table_beside,
)

_check = Check("deformable_aggregation")
_check_backward = Check("deformable_aggregation_backward")


def deformable_aggregation(
    features: Tensor, shapes: Integers, starts: Integers, locations: Tensor, weights: Tensor
) -> Tensor:
    """Sparse4D's aggregation: each anchor sums samples of L feature maps in each of N cameras.

    `output[b, a, c]` is the sum over p, n and l of `weights[b, a, p, n, l, c // (C / G)]` times
    channel c of map (n, l), sampled bilinearly at `locations[b, a, p, n]`. A location adds nothing,
    and has zero gradients, unless x and y both lie strictly between 0 and 1. Gradients reach
    `features`, `locations` and `weights`.

    Args:
        features: (B, S, C). Pixel (r, c) of map (n, l) is row `starts[n, l] + r * W + c`.
        shapes: (N, L, 2), each map's (H, W). A map that overruns `features` raises on the CPU, and
            elsewhere reads as zero.
        starts: (N, L), each map's first row. These two are tensors or nested sequences.
        locations: (B, A, P, N, 2), holding (x, y), with 0 and 1 at the image's outer edges.
        weights: (B, A, P, N, L, G), where G divides C. These two may have any float type.

    Returns:
        (B, A, C), contiguous, in the features' type.
    """
    _check.tensors(features=features, locations=locations, weights=weights)
    tables = (
        table_beside(_check, "shapes", shapes, features),
        table_beside(_check, "starts", starts, features),
    )
    rows = features
    if not features.dtype == locations.dtype == weights.dtype:
        _check.floats(features=features, locations=locations, weights=weights)
        rows, locations, weights = with_geometry(features, locations, weights)
    output: Tensor = _forward(rows, *tables, locations, weights)
    return output.to(features.dtype)


def _check_inputs(check: Check, inputs: Sequence[Tensor]) -> tuple[int, ...]:
    """Returns the output's shape."""
    features, shapes, starts, locations, weights = inputs
    check_types(check, "features", inputs)
    if features.ndim != 3:
        check.bad_shape("features", features, "(B, S, C)")
    if shapes.ndim != 3 or shapes.shape[2] != 2:
        check.bad_shape("shapes", shapes, "(N, L, 2)")
    check.shape("starts", starts, shapes.shape[:2])
    (batches, _, channels), (cameras, levels, _), shape = (
        features.shape,
        shapes.shape,
        locations.shape,
    )
    if len(shape) != 5 or (shape[0], shape[3], shape[4]) != (batches, cameras, 2):
        check.bad_shape("locations", locations, "(B, A, P, N, 2)", B=batches, N=cameras)
    if weights.ndim != 6 or weights.shape[:5] != (*shape[:4], levels):
        known = {"B": batches, "A": shape[1], "P": shape[2], "N": cameras, "L": levels}
        check.bad_shape("weights", weights, "(B, A, P, N, L, G)", **known)
    if (groups := weights.shape[5]) == 0 or channels % groups != 0:
        check.fail(
            ValueError, "weights", f"have groups that divide the {channels} channels", groups
        )
    return batches, shape[1], channels


def _allocate(*inputs: Tensor) -> Tensor:
    return inputs[0].new_empty(_check_inputs(_check, inputs))


def _native(*inputs: Tensor) -> Tensor:
    output = _allocate(*inputs)
    _core.deformable_aggregation(*as_core_inputs(inputs), as_output(output))
    return output


def _allocate_gradients(grad_output: Tensor, *args: Any) -> tuple[Tensor | None, ...]:
    _check_backward.shape("grad_output", grad_output, _check_inputs(_check_backward, args[:5]))
    _check_backward.dtype("grad_output", grad_output, (args[0].dtype,))
    return allocate_gradients(args[:5], args[5:])


def _native_gradients(grad_output: Tensor, *args: Any) -> tuple[Tensor | None, ...]:
    gradients = _allocate_gradients(grad_output, *args)
    inputs = to_dlpack(grad_output), *as_core_inputs(args[:5])
    return fill_gradients(gradients, partial(_core.deformable_aggregation_backward, *inputs))


_INPUTS = "Tensor features, Tensor shapes, Tensor starts, Tensor locations, Tensor weights"

_backward = define(
    f"deformable_aggregation_backward(Tensor grad_output, {_INPUTS}, bool for_features,"
    " bool for_locations, bool for_weights) -> (Tensor?, Tensor?, Tensor?)",
    allocate=_allocate_gradients,
    native=_native_gradients,
    portable=_aggregate_backward,
    save=save_for_second_order,
    backward=partial(differentiate_through, _aggregate_backward),
    shared=("shapes", "starts"),
)

_forward = define(
    f"deformable_aggregation({_INPUTS}) -> Tensor",
    allocate=_allocate,
    native=_native,
    portable=reference.deformable_aggregation,
    onnx=reference.deformable_aggregation,
    save=save_inputs,
    backward=partial(differentiate_by, _backward),
    shared=("shapes", "starts"),
)
