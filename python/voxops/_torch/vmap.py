"""Rules for `torch.vmap`."""

from collections.abc import Sequence
from typing import Any, NoReturn

import torch
from torch import Tensor

from .dispatch import Kernel


def fold_into_batch(op: Kernel, tensor_count: int) -> Kernel:
    """The mapped axis becomes part of the batch, so there is still one call."""

    def rule(info: Any, axes: Sequence[Any], *args: Any) -> tuple[Any, Any]:
        stacked = [
            tensor.expand(info.batch_size, *tensor.shape)
            if axis is None
            else tensor.movedim(axis, 0)
            for tensor, axis in zip(args[:tensor_count], axes, strict=False)
        ]
        results = op(*(tensor.flatten(0, 1) for tensor in stacked), *args[tensor_count:])
        leading = stacked[0].shape[:2]
        if isinstance(results, Tensor):
            return results.unflatten(0, leading), 0
        return (
            tuple(None if result is None else result.unflatten(0, leading) for result in results),
            tuple(None if result is None else 0 for result in results),
        )

    return rule


def one_at_a_time(op: Kernel) -> Kernel:
    """For an operator that has no batch axis."""

    def rule(info: Any, axes: Sequence[Any], *args: Any) -> tuple[Tensor, int]:
        def element(i: int) -> list[Any]:
            pairs = zip(args, axes, strict=True)
            return [arg if axis is None else arg.select(axis, i) for arg, axis in pairs]

        return torch.stack([op(*element(i)) for i in range(info.batch_size)]), 0

    return rule


def refuse_to_map(name: str) -> Kernel:
    def rule(*_: Any) -> NoReturn:
        raise NotImplementedError(f"{name}: vmap needs results of one size, but the data sets it")

    return rule
