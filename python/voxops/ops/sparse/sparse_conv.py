from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ... import _core
from ..._checks import Check
from ..._inputs import in_one_type
from ..._runtime import as_output, to_dlpack
from ..._sparse_plan import SparsePlan
from ..._torch.autograd import save_needed, saved_arguments, saved_needed
from ..._torch.bilinear import differentiate_gradients
from ..._torch.library import define
from ..._torch.second_order import save_for_second_order
from ..._widening import widened
from ...reference.sparse.sparse_conv import _sparse_conv, _weight_gradient
from . import _windows
from ._rulebook import as_rulebook, check_beside_plan, check_tables

_Gradients = tuple[Tensor | None, ...]

_check = Check("sparse_conv")


def sparse_conv(
    features: Tensor, weight: Tensor, plan: SparsePlan, bias: Tensor | None = None
) -> Tensor:
    """Convolves the features of a grid's active sites.

    The result is that of `F.conv3d` (or `conv2d`) with the same weight, on a grid that is zero
    elsewhere, at the sites `plan.coords`. Gradients reach every tensor, and each may have any float
    type.

    Args:
        features: (N, Cin), a row for each of the sites that the plan was made from.
        weight: (Cout, Cin, *kernel), with any strides.
        plan: From `sparse_plan`, or its `inverse()`.
        bias: (Cout,).

    Returns:
        (N_out, Cout), contiguous, in the features' type.
    """
    given = {"features": features, "weight": weight} | ({} if bias is None else {"bias": bias})
    check_beside_plan(_check, plan, **given)
    _check.floats(**given)
    output: Tensor = _forward(*in_one_type(features, weight, bias), plan.sources, plan.targets)
    return output.to(features.dtype)


def _allocate(
    features: Tensor, weight: Tensor, bias: Tensor | None, sources: Tensor, targets: Tensor | None
) -> Tensor:
    check_tables(_check, features, sources, targets)
    _check.dtype("weight", weight, (features.dtype,))
    if weight.shape[1:] != (features.shape[1], *sources.shape[:-1]):
        kernel = ", ".join(map(str, sources.shape[:-1]))
        _check.bad_shape("weight", weight, f"(Cout, Cin, {kernel})", Cin=features.shape[1])
    if bias is not None:
        _check.dtype("bias", bias, (features.dtype,))
        _check.shape("bias", bias, (weight.shape[0],))
    return features.new_empty(sources.shape[-1], weight.shape[0])


def _convolve(
    features: Tensor, weight: Tensor, bias: Tensor | None, sources: Tensor, output: Tensor
) -> None:
    if not features.is_cpu:
        _windows.convolve(features, weight, bias, sources, output)
        return
    operands = to_dlpack(features), to_dlpack(weight), None if bias is None else to_dlpack(bias)
    _core.sparse_conv(*operands, as_rulebook(sources), as_output(output))


def _native(*args: Any) -> Tensor:
    output = _allocate(*args)
    features, weight, bias, sources, _ = args
    _convolve(features, weight, bias, sources, output)
    return output


def _save(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
    features, weight, _, *tables = inputs
    for_features, for_weight = ctx.needs_input_grad[:2]
    save_needed(ctx, (features, weight, *tables), (for_weight, for_features, True, True))


def _differentiate(ctx: Any, grad_output: Tensor) -> _Gradients:
    saved = saved_needed(ctx, grad_output)
    return *_backward(grad_output, *saved, *ctx.needs_input_grad[:3]), None, None


_forward = define(
    "sparse_conv(Tensor features, Tensor weight, Tensor? bias, Tensor sources, Tensor? targets)"
    " -> Tensor",
    allocate=_allocate,
    native=_native,
    portable=lambda *args: _sparse_conv(*args[:-1]),
    save=_save,
    backward=_differentiate,
    batched=False,
)


def _transposed(weight: Tensor, sources: Tensor, targets: Tensor | None) -> tuple[Tensor, Tensor]:
    """The weight and the table of the convolution that takes a gradient back to the features."""
    if targets is None:
        return weight.flip(list(range(2, weight.ndim))).transpose(0, 1), sources
    return weight.transpose(0, 1), targets


def _allocate_gradients(
    grad_output: Tensor, features: Tensor, weight: Tensor, *rest: Any
) -> _Gradients:
    for_features, for_weight, for_bias = rest[-3:]
    return (
        features.new_empty(features.shape) if for_features else None,
        torch.empty_like(weight) if for_weight else None,
        weight.new_empty(weight.shape[0]) if for_bias else None,
    )


def _native_gradients(
    grad_output: Tensor, features: Tensor, weight: Tensor, *rest: Any
) -> _Gradients:
    grads = _allocate_gradients(grad_output, features, weight, *rest)
    (grad_features, grad_weight, grad_bias), (sources, targets) = grads, rest[:2]
    if grad_features is not None:
        filters, table = _transposed(weight, sources, targets)
        _convolve(grad_output, filters, None, table, grad_features)
    if grad_output.is_cpu:
        operands = to_dlpack(grad_output), to_dlpack(features), as_rulebook(sources)
        _core.sparse_conv_weight_backward(*operands, as_output(grad_weight), as_output(grad_bias))
        return grads
    if grad_weight is not None:
        grad_weight.copy_(_windows.weight_gradient(grad_output, features, sources))
    if grad_bias is not None:
        torch.sum(grad_output, 0, out=grad_bias)
    return grads


def _portable_gradients(
    grad_output: Tensor, features: Tensor, weight: Tensor, *rest: Any
) -> _Gradients:
    sources, targets, for_features, for_weight, for_bias = rest
    filters, table = _transposed(weight, sources, targets)
    return (
        _sparse_conv(grad_output, filters, None, table) if for_features else None,
        _weight_gradient(grad_output, features, sources) if for_weight else None,
        widened(grad_output).sum(0) if for_bias else None,
    )


def _differentiate_gradients(ctx: Any, *outer: Tensor | None) -> _Gradients:
    arguments = saved_arguments(ctx)
    tables = arguments[3:5]
    of_output, *of_factors = differentiate_gradients(
        lambda features, weight: _forward(features, weight, None, *tables),
        lambda grad, a, b, *wanted: _backward(grad, a, b, *tables, *wanted, False),
        arguments[:3],
        outer[:2],
        ctx.needs_input_grad[:3],
    )
    if outer[2] is not None and ctx.needs_input_grad[0]:
        of_output = outer[2].expand_as(arguments[0]) if of_output is None else of_output + outer[2]
    return of_output, *of_factors, *[None] * 5


_backward = define(
    "sparse_conv_backward(Tensor grad_output, Tensor features, Tensor weight, Tensor sources,"
    " Tensor? targets, bool for_features, bool for_weight, bool for_bias)"
    " -> (Tensor?, Tensor?, Tensor?)",
    allocate=_allocate_gradients,
    native=_native_gradients,
    portable=_portable_gradients,
    save=save_for_second_order,
    backward=_differentiate_gradients,
    batched=False,
)
