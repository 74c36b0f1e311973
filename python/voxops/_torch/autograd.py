"""What autograd and `torch.func.grad` need of an operator."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.autograd import forward_ad

from .dispatch import Kernel


def transforms_are_active() -> bool:
    return torch._C._are_functorch_transforms_active()


def may_be_differentiated(*tensors: Tensor) -> bool:
    """Under vmap, and in a program that is being recorded, `requires_grad` does not tell."""
    if torch.compiler.is_exporting() or torch._C._is_tracing() or transforms_are_active():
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
