"""What autograd, `torch.vmap` and `torch.func.grad` need of an operator."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.autograd import forward_ad

from ._dispatch import Kernel


def transforms_are_active() -> bool:
    return torch._C._are_functorch_transforms_active()


def may_be_differentiated(*tensors: Tensor) -> bool:
    """Under vmap, and in a program that is being recorded, `requires_grad` does not tell."""
    if torch.compiler.is_exporting() or torch.jit.is_tracing() or transforms_are_active():
        return True
    return torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors)


def save_tensors(ctx: Any, inputs: Sequence[Any], output: object) -> None:
    ctx.save_for_backward(*(value for value in inputs if isinstance(value, Tensor)))


class Derivatives:
    """An operator's backward formula, in the two forms that PyTorch asks for it."""

    def __init__(self, name: str, op: Kernel, save: Callable[..., None], backward: Kernel) -> None:
        self._name, self._op = name, op

        def forward(*args: Any) -> Any:
            return op(*args)

        def forward_and_save(ctx: Any, *args: Any) -> Any:
            results = self._below_autograd(*args)
            save(ctx, args, results)
            return results

        self._recorded = self._function(forward=forward_and_save, backward=backward)
        # `torch.func` must meet this one before the dispatcher.
        self.for_transforms = self._function(
            forward=forward, setup_context=save, backward=backward, jvp=self._refuse_tangents
        )

    def kernel(self, *args: Any) -> Any:
        """For the Autograd key. `torch.library`'s own silently drops forward mode's tangents."""
        tensors = [arg for arg in args if isinstance(arg, Tensor)]
        if any(forward_ad.unpack_dual(t).tangent is not None for t in tensors):
            self._refuse_tangents()
        if torch.is_grad_enabled() and any(t.requires_grad for t in tensors):
            return self._recorded(*args)
        return self._below_autograd(*args)

    def _below_autograd(self, *args: Any) -> Any:
        with torch._C._AutoDispatchBelowAutograd():
            return self._op(*args)

    def _refuse_tangents(self, *_: Any) -> NoReturn:
        raise NotImplementedError(f"{self._name}: forward-mode derivatives are not supported")

    def _function(self, **methods: Kernel) -> Kernel:
        members = {key: staticmethod(method) for key, method in methods.items()}
        bases = (torch.autograd.Function,)
        function: Any = type(self._name, bases, {**members, "generate_vmap_rule": True})
        apply: Kernel = function.apply
        return apply


def one_at_a_time(op: Kernel) -> Kernel:
    """A vmap rule for an operator that has no batch axis."""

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
