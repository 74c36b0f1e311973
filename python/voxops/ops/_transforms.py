"""What `torch.vmap` and `torch.func.grad` need of an operator."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from ._dispatch import Kernel


def transforms_are_active() -> bool:
    return torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0


def as_function(
    name: str, op: Kernel, save: Callable[..., None], backward: Kernel
) -> type[torch.autograd.Function]:
    """`torch.func` cannot use a registered autograd formula, and forward mode would silently lose
    its tangents in one. This serves the first, and refuses the second."""

    def forward(*args: Any) -> Any:
        return op(*args)

    def jvp(*_: Any) -> Any:
        raise NotImplementedError(f"{name}: forward-mode derivatives are not supported")

    methods = {"forward": forward, "setup_context": save, "backward": backward, "jvp": jvp}
    members = {key: staticmethod(method) for key, method in methods.items()}
    return type(name, (torch.autograd.Function,), {**members, "generate_vmap_rule": True})


def fold_into_batch(op: Kernel, tensor_count: int) -> Kernel:
    """A vmap rule: the mapped axis becomes part of the batch, so there is still one call."""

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
