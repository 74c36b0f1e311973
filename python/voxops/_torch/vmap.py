"""Rules for `torch.vmap`. Their `axes` are nested as the arguments are, with None if not mapped."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NoReturn

import torch
from torch import Tensor

from .dispatch import Kernel
from .signature import map_tensors, tensors_in


def fold_into_batch(
    op: Kernel, shared: Collection[int], sums_over_batch: Callable[..., bool] | None
) -> Kernel:
    """The mapped axis becomes part of the batch, so there is still one call.

    That cannot serve if a `shared` argument is mapped, as the whole batch has only one, nor if a
    result is summed over the batch, as each mapped element needs its own sum.
    """
    loop = one_at_a_time(op)

    def rule(info: Any, axes: Sequence[Any], *args: Any) -> tuple[Any, Any]:
        if any(_is_mapped(axes[i]) for i in shared) or (sums_over_batch and sums_over_batch(*args)):
            looped: tuple[Any, Any] = loop(info, axes, *args)
            return looped

        def mapped_axis_first(tensor: Tensor, axis: int | None) -> Tensor:
            if axis is None:
                return tensor.expand(info.batch_size, *tensor.shape)
            return tensor.movedim(axis, 0)

        batched = [None if i in shared else arg for i, arg in enumerate(args)]
        stacked = map_tensors(mapped_axis_first, batched, axes)
        leading = next(tensors_in(stacked)).shape[:2]
        folded = map_tensors(lambda tensor: tensor.flatten(0, 1), stacked)
        results = op(*(args[i] if i in shared else arg for i, arg in enumerate(folded)))
        return _with_axes(map_tensors(lambda result: result.unflatten(0, leading), results))

    return rule


def one_at_a_time(op: Kernel) -> Kernel:
    def rule(info: Any, axes: Sequence[Any], *args: Any) -> tuple[Any, Any]:
        def element(i: int) -> Any:
            return map_tensors(lambda t, axis: t if axis is None else t.select(axis, i), args, axes)

        results = [op(*element(i)) for i in range(info.batch_size)]
        return _with_axes(map_tensors(lambda *parts: torch.stack(parts), *results))

    return rule


def refuse_to_map(name: str) -> Kernel:
    def rule(*_: Any) -> NoReturn:
        raise NotImplementedError(f"{name}: vmap needs results of one size, but the data sets it")

    return rule


def _is_mapped(axis: Any) -> bool:
    return any(map(_is_mapped, axis)) if isinstance(axis, (list, tuple)) else axis is not None


def _with_axes(results: Any) -> tuple[Any, Any]:
    return results, map_tensors(lambda _: 0, results)
