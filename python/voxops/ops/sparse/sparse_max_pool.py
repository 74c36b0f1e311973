from collections.abc import Sequence
from typing import Any

from torch import Tensor

from ... import _core
from ..._checks import Check
from ..._runtime import as_output, to_dlpack
from ..._sparse_plan import SparsePlan
from ..._torch.autograd import may_be_differentiated
from ..._torch.library import define
from ...reference._common.segments import give_to_winners, take_winners
from ...reference.sparse.sparse_max_pool import _sparse_max_pool
from .._winners import allocate_winners, as_outputs, if_wanted
from ._rulebook import as_rulebook, check_beside_plan, check_tables

_check = Check("sparse_max_pool")


def sparse_max_pool(features: Tensor, plan: SparsePlan) -> Tensor:
    """The maximum of the active sites in each window, channel by channel.

    It may be negative, as an inactive cell does not count as zero. Of equal maxima the first tap
    wins, and takes the whole gradient. A NaN wins.

    Args:
        features: (N, C), a row for each of the sites that the plan was made from.
        plan: From `sparse_plan`.

    Returns:
        (N_out, C), contiguous, at the sites `plan.coords`.
    """
    check_beside_plan(_check, plan, features=features)
    output: Tensor = _forward(
        features, plan.sources, plan.targets, may_be_differentiated(features)
    )[0]
    return output


def _allocate(
    features: Tensor, sources: Tensor, targets: Tensor | None, with_winners: bool
) -> tuple[Tensor, Tensor]:
    check_tables(_check, features, sources, targets)
    return allocate_winners(features.new_empty(sources.shape[-1], features.shape[1]), with_winners)


def _native(features: Tensor, sources: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    outputs = _allocate(features, sources, *rest)
    _core.sparse_max_pool(
        to_dlpack(features), as_rulebook(sources), *as_outputs(*outputs, rest[-1])
    )
    return outputs


def _save(ctx: Any, inputs: Sequence[Any], output: Sequence[Tensor]) -> None:
    """The order of the taps does not matter here, so a submanifold plan's one table serves."""
    _, sources, targets, _ = inputs
    ctx.save_for_backward(output[1], sources if targets is None else targets)
    ctx.set_materialize_grads(False)  # or the winners would get a gradient of zeros


def _differentiate(ctx: Any, grad_output: Tensor | None, _: object) -> tuple[Tensor | None, ...]:
    grad = None if grad_output is None else _backward(grad_output, *ctx.saved_tensors)
    return grad, None, None, None


_forward = define(
    "sparse_max_pool(Tensor features, Tensor sources, Tensor? targets, bool with_winners)"
    " -> (Tensor output, Tensor winners)",
    allocate=_allocate,
    native=_native,
    portable=lambda *args: if_wanted(*_sparse_max_pool(*args[:2]), args[-1]),
    save=_save,
    backward=_differentiate,
    batched=False,
)


def _allocate_gradient(grad_output: Tensor, winners: Tensor, targets: Tensor) -> Tensor:
    return grad_output.new_empty(targets.shape[-1], grad_output.shape[1])


def _native_gradient(grad_output: Tensor, winners: Tensor, targets: Tensor) -> Tensor:
    grad = _allocate_gradient(grad_output, winners, targets)
    inputs = to_dlpack(grad_output), to_dlpack(winners.contiguous()), as_rulebook(targets)
    _core.sparse_max_pool_backward(*inputs, as_output(grad))
    return grad


_backward = define(
    "sparse_max_pool_backward(Tensor grad_output, Tensor winners, Tensor targets) -> Tensor",
    allocate=_allocate_gradient,
    native=_native_gradient,
    portable=lambda grad, winners, targets: give_to_winners(grad, winners, targets.shape[-1]),
    save=lambda ctx, inputs, output: ctx.save_for_backward(inputs[1]),
    backward=lambda ctx, outer: (take_winners(outer, *ctx.saved_tensors), None, None),
    batched=False,
)
