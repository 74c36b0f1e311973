"""Autograd for `Tensor[]` arguments and results.

A `torch.autograd.Function` tracks only the tensors that it is given, or returns, one by one.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from .dispatch import Kernel
from .signature import holds_tensors

_Lengths = list[int | None]  # of each value that is a list of tensors


def _lengths_of(values: Sequence[Any]) -> _Lengths:
    def is_tensor_list(value: Any) -> bool:
        return isinstance(value, (list, tuple)) and holds_tensors(value)

    return [len(value) if is_tensor_list(value) else None for value in values]


def _flatten(values: Sequence[Any], lengths: _Lengths) -> tuple[Any, ...]:
    """One None may stand for a whole list, as its gradient."""
    flat = []
    for value, length in zip(values, lengths, strict=True):
        flat += [value] if length is None else list(value or [None] * length)
    return tuple(flat)


def _unflatten(flat: Sequence[Any], lengths: _Lengths) -> tuple[Any, ...]:
    items = iter(flat)
    return tuple(next(items) if n is None else list(itertools.islice(items, n)) for n in lengths)


class _Nesting:
    """How one call's arguments and results were nested. It is passed as the first argument."""

    def __init__(self, args: Sequence[Any]) -> None:
        self.arguments = _lengths_of(args)

    def flatten_results(self, results: Any) -> tuple[Any, ...]:
        self._is_tuple = isinstance(results, tuple)
        values = results if self._is_tuple else (results,)
        self.results = _lengths_of(values)
        return _flatten(values, self.results)

    def unflatten_results(self, flat: Sequence[Any]) -> Any:
        values = _unflatten(flat, self.results)
        return values if self._is_tuple else values[0]


def with_flat_lists(
    forward: Kernel, save: Callable[..., None], backward: Kernel
) -> tuple[Kernel, Callable[..., None], Kernel]:
    """A Function's three methods, for `passing_lists_flat`.

    `backward` gets a list in `ctx.needs_input_grad` for each list argument, and returns a list of
    gradients, or None, for it.
    """

    def flat_forward(nesting: _Nesting, *flat: Any) -> tuple[Any, ...]:
        return nesting.flatten_results(forward(*_unflatten(flat, nesting.arguments)))

    def flat_save(ctx: Any, inputs: Sequence[Any], output: Sequence[Any]) -> None:
        ctx.nesting = nesting = inputs[0]
        save(ctx, _unflatten(inputs[1:], nesting.arguments), nesting.unflatten_results(output))

    def flat_backward(ctx: Any, *flat: Any) -> tuple[Any, ...]:
        nesting, needed = ctx.nesting, ctx.needs_input_grad
        ctx.needs_input_grad = _unflatten(needed[1:], nesting.arguments)
        try:
            grads = backward(ctx, *_unflatten(flat, nesting.results))
        finally:
            ctx.needs_input_grad = needed  # for another pass through a retained graph
        return None, *_flatten(grads if isinstance(grads, tuple) else (grads,), nesting.arguments)

    return flat_forward, flat_save, flat_backward


def passing_lists_flat(apply: Kernel) -> Kernel:
    def call(*args: Any) -> Any:
        nesting = _Nesting(args)
        return nesting.unflatten_results(apply(nesting, *_flatten(args, nesting.arguments)))

    return call
