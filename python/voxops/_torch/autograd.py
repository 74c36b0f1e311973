"""What autograd and `torch.func.grad` need of an operator."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.autograd import forward_ad

from .dispatch import Kernel, is_recorded
from .dynamo import never_compiled
from .signature import Signature, map_tensors, tensors_in
from .tensor_lists import passing_lists_flat, with_flat_lists

_SAVED = torch.empty(0, device="meta")  # marks where a saved tensor belongs


# torch 2.10 can compile this, but not the `torch._C` function behind it.
is_jit_tracing: Callable[[], bool] = torch.jit.is_tracing  # type: ignore[attr-defined]


def transforms_are_active() -> bool:
    return torch._C._are_functorch_transforms_active()


def may_be_differentiated(*tensors: Tensor) -> bool:
    """Under vmap, and in a program that is being recorded, `requires_grad` does not tell."""
    if torch.compiler.is_exporting() or is_jit_tracing() or transforms_are_active():
        return True
    return torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors)


def save_tensors(ctx: Any, inputs: Sequence[Any], output: object) -> None:
    """A `save` for an operator whose tensors are all plain `Tensor` arguments."""
    ctx.save_for_backward(*(value for value in inputs if isinstance(value, Tensor)))


def save_needed(ctx: Any, tensors: Sequence[Tensor | None], needed: Sequence[bool]) -> None:
    """Keeps only the layout of a tensor whose values no wanted gradient reads.

    That frees its memory, and lets the caller change it in place. `saved_needed` gives them back.
    """
    pairs = list(zip(tensors, needed, strict=True))
    ctx.save_for_backward(*(tensor if keep else None for tensor, keep in pairs))
    ctx.layouts = [
        None if keep or t is None else (t.shape, t.stride(), t.dtype) for t, keep in pairs
    ]


def saved_needed(ctx: Any, grad: Tensor) -> list[Any]:
    """After `save_needed`: each tensor, or an uninitialised one like it on `grad`'s device."""
    return [
        kept if like is None else grad.new_empty_strided(*like[:2], dtype=like[2])
        for kept, like in zip(ctx.saved_tensors, ctx.layouts, strict=True)
    ]


def save_arguments(ctx: Any, inputs: Sequence[Any], output: object) -> None:
    """A `save` for any signature. `saved_arguments` gives them back."""
    ctx.save_for_backward(*tensors_in(inputs))
    ctx.arguments = map_tensors(lambda _: _SAVED, inputs)


def saved_arguments(ctx: Any) -> tuple[Any, ...]:
    """After `save_arguments`: all the arguments, as they were passed."""
    tensors = iter(ctx.saved_tensors)
    return tuple(map_tensors(lambda _: next(tensors), ctx.arguments))


class Derivatives:
    """An operator's backward formula: for the dispatcher, calls that skip it, and `torch.func`."""

    def __init__(
        self,
        name: str,
        op: Kernel,
        cpu_kernel: Kernel,
        signature: Signature,
        save: Callable[..., None],
        backward: Kernel,
    ) -> None:
        self._name, self._op, self._signature = name, op, signature
        self._recorded = self._function(self._below_autograd, save, backward, for_transforms=False)
        self.on_cpu = self._function(cpu_kernel, save, backward, for_transforms=False)
        # `torch.func` cannot handle a Function inside the dispatcher, so `define` calls this one.
        self.for_transforms = self._function(op, save, backward, for_transforms=True)

    def kernel(self, *args: Any) -> Any:
        """For the Autograd key. `torch.library`'s own silently drops forward mode's tangents."""
        tensors = self._signature.tensors(args)
        if any(forward_ad.unpack_dual(t).tangent is not None for t in tensors):
            self._refuse_tangents()
        return (self._recorded if is_recorded(tensors) else self._below_autograd)(*args)

    def _below_autograd(self, *args: Any) -> Any:
        with torch._C._AutoDispatchBelowAutograd():
            return self._op(*args)

    def _refuse_tangents(self, *_: Any) -> NoReturn:
        raise NotImplementedError(f"{self._name}: forward-mode derivatives are not supported")

    def _function(
        self, compute: Kernel, save: Callable[..., None], backward: Kernel, for_transforms: bool
    ) -> Kernel:
        """The `apply` of a new Function. `torch.func` needs `setup_context`, which is slower."""
        if self._signature.has_tensor_lists:
            compute, save, backward = with_flat_lists(compute, save, backward)

        def forward(*args: Any) -> Any:
            return compute(*args)

        def forward_and_save(ctx: Any, *args: Any) -> Any:
            results = compute(*args)
            save(ctx, args, results)
            return results

        @never_compiled
        def differentiate(ctx: Any, *grads: Any) -> Any:
            return backward(ctx, *grads)

        methods: dict[str, Kernel] = {"forward": forward_and_save, "backward": differentiate}
        if for_transforms:
            methods |= {"forward": forward, "setup_context": save, "jvp": self._refuse_tangents}
        members = {key: staticmethod(method) for key, method in methods.items()}
        bases = (torch.autograd.Function,)
        function: Any = type(self._name, bases, {**members, "generate_vmap_rule": True})
        apply: Kernel = function.apply
        return passing_lists_flat(apply) if self._signature.has_tensor_lists else apply
