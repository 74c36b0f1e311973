from collections.abc import Sequence
from typing import Any

from torch import Tensor

from ... import _core, reference
from ..._checks import Check
from ..._inputs import as_batch_of_one, promoted
from ..._runtime import as_output, to_dlpack
from ..._torch.autograd import save_needed, save_tensors, saved_needed
from ..._torch.bilinear import differentiate_gradients
from ..._torch.library import define
from ..._widening import widened
from ...reference._common.gather import gather
from ...reference.points.interpolate_points import _interpolate_points_backward
from ._gather import check_gather, is_one_cloud

_check = Check("interpolate_points")


def interpolate_points(features: Tensor, indices: Tensor, weights: Tensor) -> Tensor:
    """Blends the features of a few points for each of M targets.

    `output[b, :, m]` is the sum over j of `weights[b, m, j] * features[b, :, indices[b, m, j]]`.
    Gradients reach `features` and `weights`.

    Args:
        features: (B, C, N), or one cloud without the B, which the others then lack too.
        indices: (B, M, k), as for `group_points`.
        weights: (B, M, k), in any float type.

    Returns:
        (B, C, M), contiguous, in the features' type.
    """
    _check.tensors(features=features, indices=indices, weights=weights)
    if weights.dtype != features.dtype:
        _check.floats(features=features, weights=weights)
        wide, weights = promoted(features, weights)
        return interpolate_points(wide, indices, weights).to(features.dtype)
    if is_one_cloud(_check, features):
        if indices.ndim != 2:
            _check.bad_shape("indices", indices, "(M, k), as features have no batch axis")
        _check.shape("weights", weights, indices.shape)
        output: Tensor = as_batch_of_one(_forward, features, indices, weights)
    else:
        output = _forward(features, indices, weights)
    return output


def _allocate(features: Tensor, indices: Tensor, weights: Tensor) -> Tensor:
    check_gather(_check, features, indices)
    _check.dtype("weights", weights, (features.dtype,))
    if indices.ndim != 3:
        _check.bad_shape("indices", indices, "(B, M, k)")
    _check.shape("weights", weights, indices.shape)
    return features.new_empty(*features.shape[:2], indices.shape[1])


def _native(*inputs: Tensor) -> Tensor:
    output = _allocate(*inputs)
    _core.interpolate_points(*map(to_dlpack, inputs), as_output(output))
    return output


def _for_onnx(features: Tensor, indices: Tensor, weights: Tensor) -> Tensor:
    terms = gather(widened(features), indices) * widened(weights)[:, None]
    return terms.sum(3).to(features.dtype)


def _save(ctx: Any, inputs: Sequence[Tensor], output: Tensor) -> None:
    for_features, _, for_weights = ctx.needs_input_grad
    save_needed(ctx, inputs, (for_weights, True, for_features))


def _differentiate(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
    for_features, _, for_weights = ctx.needs_input_grad
    grads = _backward(grad_output, *saved_needed(ctx, grad_output), for_features, for_weights)
    return grads[0], None, grads[1]


_forward = define(
    "interpolate_points(Tensor features, Tensor indices, Tensor weights) -> Tensor",
    allocate=_allocate,
    native=_native,
    portable=reference.interpolate_points,
    onnx=_for_onnx,
    save=_save,
    backward=_differentiate,
)


def _allocate_gradients(
    grad_output: Tensor, features: Tensor, indices: Tensor, weights: Tensor, *wanted: bool
) -> Sequence[Tensor | None]:
    pairs = zip((features, weights), wanted, strict=True)
    return tuple(like.new_empty(like.shape) if on else None for like, on in pairs)


def _native_gradients(*args: Any) -> Sequence[Tensor | None]:
    grads = _allocate_gradients(*args)
    _core.interpolate_points_backward(*map(to_dlpack, args[:4]), *map(as_output, grads))
    return grads


def _differentiate_gradients(ctx: Any, *outer: Tensor | None) -> tuple[Tensor | None, ...]:
    grad_output, features, indices, weights = ctx.saved_tensors
    grads = differentiate_gradients(
        lambda a, b: _forward(a, indices, b),
        lambda grad, a, b, *wanted: _backward(grad, a, indices, b, *wanted),
        (grad_output, features, weights),
        outer,
        (*ctx.needs_input_grad[:2], ctx.needs_input_grad[3]),
    )
    return *grads[:2], None, grads[2], None, None


_backward = define(
    "interpolate_points_backward(Tensor grad_output, Tensor features, Tensor indices,"
    " Tensor weights, bool for_features, bool for_weights) -> (Tensor?, Tensor?)",
    allocate=_allocate_gradients,
    native=_native_gradients,
    portable=lambda *args: _interpolate_points_backward(*args[:4]),
    save=save_tensors,
    backward=_differentiate_gradients,
)
