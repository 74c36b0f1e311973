import math
from collections.abc import Sequence
from typing import Any, Literal, overload

from torch import Tensor

from ... import _core
from ..._checks import FLOAT_TYPES, INDEX_TYPES, REDUCTIONS, Check
from ..._runtime import as_output, to_dlpack
from ..._torch.autograd import may_be_differentiated
from ..._torch.library import define
from ...reference._common.segments import take_winners
from ...reference.voxels.scatter_reduce import (
    _cells_named,
    _scatter_reduce,
    _scatter_reduce_backward,
)
from .._winners import allocate_winners, as_outputs, if_wanted

_check = Check("scatter_reduce")


@overload
def scatter_reduce(
    features: Tensor,
    index: Tensor,
    size: int | None = None,
    *,
    reduce: str = "sum",
    return_indices: Literal[False] = False,
) -> Tensor: ...
@overload
def scatter_reduce(
    features: Tensor,
    index: Tensor,
    size: int | None = None,
    *,
    reduce: str = "sum",
    return_indices: Literal[True],
) -> tuple[Tensor, Tensor]: ...
@overload
def scatter_reduce(
    features: Tensor,
    index: Tensor,
    size: int | None = None,
    *,
    reduce: str = "sum",
    return_indices: bool,
) -> Tensor | tuple[Tensor, Tensor]: ...
def scatter_reduce(
    features: Tensor,
    index: Tensor,
    size: int | None = None,
    *,
    reduce: str = "sum",
    return_indices: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    """Reduces the rows that name each cell: `output[v]` is of the `features[i]` whose index is v.

    An empty cell is 0. Of equal extremes the first row wins, and takes the whole gradient. A NaN
    wins.

    Args:
        features: (N, ...).
        index: (N,), int32 or int64. A row whose index is -1 is dropped.
        size: The number of cells. By default the largest index plus one, which waits for a GPU.
        reduce: "sum", "mean", "max" or "min".
        return_indices: Whether a max or a min also returns the row that each value came from, or
            -1, as int64.

    Returns:
        (size, ...), contiguous; with `return_indices`, two of them.
    """
    _check.tensors(features=features, index=index)
    reduce = _check.choice("reduce", reduce, REDUCTIONS)
    return_indices = _check.flag("return_indices", return_indices)
    is_extreme = reduce in ("max", "min")
    if return_indices and not is_extreme:
        _check.fail(ValueError, "reduce", "be 'max' or 'min' for return_indices", repr(reduce))
    if features.ndim == 0:
        _check.bad_shape("features", features, "(N, ...)")
    rows = features.reshape(features.shape[0], math.prod(features.shape[1:]))
    if size is None:
        _check_rows(rows, index)
    cells = _cells_named(index) if size is None else _check.size("size", size)
    with_winners = return_indices or (is_extreme and may_be_differentiated(features))
    output, winners = _forward(rows, index, cells, reduce, with_winners)
    shaped: Tensor = output if features.ndim == 2 else output.view(cells, *features.shape[1:])
    return (shaped, winners.view_as(shaped)) if return_indices else shaped


def _check_rows(features: Tensor, index: Tensor) -> None:
    _check.dtype("features", features, FLOAT_TYPES)
    _check.dtype("index", index, INDEX_TYPES)
    if features.ndim != 2:
        _check.bad_shape("features", features, "(N, C)")
    if index.shape != features.shape[:1]:
        _check.bad_shape("index", index, "(N,)", N=features.shape[0])


def _allocate(
    features: Tensor, index: Tensor, size: int, reduce: str, with_winners: bool
) -> tuple[Tensor, Tensor]:
    _check_rows(features, index)
    return allocate_winners(features.new_empty(size, features.shape[1]), with_winners)


def _native(
    features: Tensor, index: Tensor, size: int, reduce: str, with_winners: bool
) -> tuple[Tensor, Tensor]:
    outputs = _allocate(features, index, size, reduce, with_winners)
    _core.scatter_reduce(
        to_dlpack(features),
        to_dlpack(index),
        REDUCTIONS[reduce],
        *as_outputs(*outputs, with_winners),
    )
    return outputs


def _save(ctx: Any, inputs: Sequence[Any], output: Sequence[Tensor]) -> None:
    ctx.save_for_backward(inputs[1], output[1] if inputs[4] else None)
    ctx.reduce = inputs[3]
    ctx.set_materialize_grads(False)  # or the winners would get a gradient of zeros


def _differentiate(ctx: Any, grad_output: Tensor | None, _: object) -> tuple[Tensor | None, ...]:
    if grad_output is None:
        return (None,) * 5
    return _backward(grad_output, *ctx.saved_tensors, ctx.reduce), None, None, None, None


_forward = define(
    "scatter_reduce(Tensor features, Tensor index, SymInt size, str reduce, bool with_winners)"
    " -> (Tensor output, Tensor winners)",
    allocate=_allocate,
    native=_native,
    portable=lambda *args: if_wanted(*_scatter_reduce(*args[:-1]), args[-1]),
    save=_save,
    backward=_differentiate,
    batched=False,
)


def _allocate_gradient(grad_output: Tensor, index: Tensor, *_: object) -> Tensor:
    return grad_output.new_empty(index.shape[0], grad_output.shape[1])


def _native_gradient(
    grad_output: Tensor, index: Tensor, winners: Tensor | None, reduce: str
) -> Tensor:
    grad = _allocate_gradient(grad_output, index)
    _core.scatter_reduce_backward(
        to_dlpack(grad_output),
        to_dlpack(index),
        REDUCTIONS[reduce],
        None if winners is None else to_dlpack(winners.contiguous()),
        as_output(grad),
    )
    return grad


def _save_gradient(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[1:3])
    ctx.size, ctx.reduce = inputs[0].shape[0], inputs[3]


def _differentiate_gradient(ctx: Any, outer: Tensor) -> tuple[Tensor | None, ...]:
    index, winners = ctx.saved_tensors
    if winners is not None:
        return take_winners(outer, winners), None, None, None
    return _forward(outer, index, ctx.size, ctx.reduce, False)[0], None, None, None


_backward = define(
    "scatter_reduce_backward(Tensor grad_output, Tensor index, Tensor? winners, str reduce)"
    " -> Tensor",
    allocate=_allocate_gradient,
    native=_native_gradient,
    portable=_scatter_reduce_backward,
    save=_save_gradient,
    backward=_differentiate_gradient,
    batched=False,
)
