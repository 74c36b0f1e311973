from collections.abc import Sequence
from functools import partial
from typing import Any

from torch import Tensor

from ... import _core
from ..._checks import Check
from ..._inputs import Integers, plain, with_geometry
from ..._runtime import as_output, to_dlpack
from ..._torch.library import define
from ..._torch.second_order import differentiate_through, save_for_second_order
from ...reference.sampling.deformable_attention import _as_levels, _attend, _attend_backward
from ._deformable import (
    allocate_gradients,
    as_core_inputs,
    check_types,
    differentiate_by,
    fill_gradients,
    save_inputs,
    table_beside,
)

_MODES = {"bilinear": 0, "discrete": 1}

_check = Check("deformable_attention")
_check_backward = Check("deformable_attention_backward")


def deformable_attention(
    value: Tensor,
    shapes: Integers,
    locations: Tensor,
    weights: Tensor,
    *,
    starts: Integers | None = None,
    points_per_level: Sequence[int] | None = None,
    mode: str = "bilinear",
) -> Tensor:
    """Multi-scale deformable attention: each head of each query sums samples of L feature maps.

    `output[b, q, m * D + d]` is the sum over l and p of `weights[b, q, m, l, p]` times channel d of
    head m of map l, sampled at `locations[b, q, m, l, p]`. Pixels off a map are zero. A location
    that is not finite adds nothing, and has zero gradients. Gradients reach `value`, `locations`
    and `weights`.

    Args:
        value: (B, S, M, D). Pixel (r, c) of map l is row `starts[l] + r * W + c`.
        shapes: Each map's (H, W), as a sequence or an (L, 2) tensor. A map that overruns `value`
            raises on the CPU, and elsewhere reads as zero.
        locations: (B, Q, M, L, P, 2), holding (x, y), with 0 and 1 at the map's outer edges.
        weights: (B, Q, M, L, P), used as they are. These two may have any float type.
        starts: Each map's first row. By default the maps lie end to end.
        points_per_level: How many points each map has. One axis of their sum then replaces L and P.
        mode: "bilinear", or "discrete", which reads pixel (x * W + 0.5, y * H + 0.5), rounded down
            and clamped to the map.

    Returns:
        (B, Q, M * D), contiguous, in the type of `value`.
    """
    _check.tensors(value=value, locations=locations, weights=weights)
    mode = _check.choice("mode", mode, _MODES)
    shapes = table_beside(_check, "shapes", shapes, value)
    starts = None if starts is None else table_beside(_check, "starts", starts, value)
    _check_tables(_check, shapes, starts)
    if points_per_level is not None:
        points_per_level = _checked_counts(points_per_level, shapes, locations, weights)
    rows = value
    if not value.dtype == locations.dtype == weights.dtype:
        _check.floats(value=value, locations=locations, weights=weights)
        rows, locations, weights = with_geometry(value, locations, weights)
    output: Tensor = _forward(
        rows, *_as_levels(shapes, starts, locations, weights, points_per_level), mode
    )
    return output.to(value.dtype)


def _check_tables(check: Check, shapes: Tensor, starts: Tensor | None) -> None:
    if shapes.ndim != 2 or shapes.shape[1] != 2:
        check.bad_shape("shapes", shapes, "(L, 2)")
    if starts is not None:
        check.shape("starts", starts, (shapes.shape[0],))


def _checked_counts(given: Any, shapes: Tensor, locations: Tensor, weights: Tensor) -> list[int]:
    name, counts = "points_per_level", plain(given)
    if not isinstance(counts, list):
        _check.fail(TypeError, name, "be a sequence of integers", repr(given))
    if len(counts) != shapes.shape[0]:
        _check.fail(ValueError, name, f"have a count for each of {shapes.shape[0]} maps", counts)
    counts = [_check.size(name, count) for count in counts]
    if locations.ndim != 5 or locations.shape[3:] != (sum(counts), 2):
        _check.bad_shape("locations", locations, "(B, Q, M, K, 2)", K=sum(counts))
    _check.shape("weights", weights, locations.shape[:4])
    return counts


def _check_inputs(check: Check, inputs: Sequence[Tensor]) -> tuple[int, ...]:
    """Returns the output's shape."""
    value, shapes, starts, locations, weights = inputs
    check_types(check, "value", inputs)
    if value.ndim != 4:
        check.bad_shape("value", value, "(B, S, M, D)")
    _check_tables(check, shapes, starts)
    (batches, _, heads, channels), levels, shape = value.shape, shapes.shape[0], locations.shape
    if len(shape) != 6 or (shape[0], shape[2], shape[3], shape[5]) != (batches, heads, levels, 2):
        check.bad_shape("locations", locations, "(B, Q, M, L, P, 2)", B=batches, M=heads, L=levels)
    check.shape("weights", weights, shape[:5])
    return batches, shape[1], heads * channels


def _allocate(*args: Any) -> Tensor:
    output: Tensor = args[0].new_empty(_check_inputs(_check, args[:5]))
    return output


def _native(*args: Any) -> Tensor:
    *inputs, mode = args
    output = _allocate(*args)
    by_head = output.unflatten(2, inputs[0].shape[2:])
    _core.deformable_attention(*as_core_inputs(inputs), _MODES[mode], as_output(by_head))
    return output


def _allocate_gradients(grad_output: Tensor, *args: Any) -> tuple[Tensor | None, ...]:
    _check_backward.shape("grad_output", grad_output, _check_inputs(_check_backward, args[:5]))
    _check_backward.dtype("grad_output", grad_output, (args[0].dtype,))
    return allocate_gradients(args[:5], args[6:])


def _native_gradients(grad_output: Tensor, *args: Any) -> tuple[Tensor | None, ...]:
    gradients = _allocate_gradients(grad_output, *args)
    by_head = to_dlpack(grad_output.unflatten(2, args[0].shape[2:]))
    inputs = by_head, *as_core_inputs(args[:5]), _MODES[args[5]]
    return fill_gradients(gradients, partial(_core.deformable_attention_backward, *inputs))


_INPUTS = "Tensor value, Tensor shapes, Tensor starts, Tensor locations, Tensor weights, str mode"

_backward = define(
    f"deformable_attention_backward(Tensor grad_output, {_INPUTS}, bool for_value,"
    " bool for_locations, bool for_weights) -> (Tensor?, Tensor?, Tensor?)",
    allocate=_allocate_gradients,
    native=_native_gradients,
    portable=_attend_backward,
    save=save_for_second_order,
    backward=partial(differentiate_through, _attend_backward),
    shared=("shapes", "starts"),
)

_forward = define(
    f"deformable_attention({_INPUTS}) -> Tensor",
    allocate=_allocate,
    native=_native,
    portable=_attend,
    onnx=_attend,
    save=save_inputs,
    backward=partial(differentiate_by, _backward),
    shared=("shapes", "starts"),
)
