"""The arguments of one call, in the forms that generic checks need."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

Arguments = dict[str, Any]
FlatFunction = Callable[..., Sequence[Tensor]]  # from a sample's tensors to its results


@dataclass(frozen=True)
class Sample:
    arguments: Arguments
    differentiable: tuple[str, ...]

    @property
    def tensors(self) -> list[Tensor]:
        """All of them, in order, including those inside a plan or a list."""
        return _tensors_in(self.arguments)

    @property
    def needs_gradient(self) -> list[bool]:
        """For each of `tensors`."""
        items = self.arguments.items()
        return [name in self.differentiable for name, value in items for _ in _tensors_in(value)]

    def map(self, function: Callable[[Tensor], Tensor]) -> "Sample":
        return replace(self, arguments=pytree.tree_map_only(Tensor, function, self.arguments))

    def to(self, device: torch.device | str) -> "Sample":
        return self.map(lambda tensor: tensor.to(device))

    def bind(self, function: Callable[..., Any]) -> FlatFunction:
        """`function` with the arguments that are not tensors fixed, and its results in a list."""
        leaves, structure = pytree.tree_flatten(self.arguments)
        is_tensor = [isinstance(leaf, Tensor) for leaf in leaves]
        constants = [None if isinstance(leaf, Tensor) else leaf for leaf in leaves]

        def call(*tensors: Tensor) -> list[Tensor]:
            given = iter(tensors)
            values = [next(given) if on else c for c, on in zip(constants, is_tensor, strict=True)]
            return _tensors_in(function(**pytree.tree_unflatten(values, structure)))

        return call

    def leaves(self) -> list[Tensor]:
        """`tensors`, with the differentiable ones requiring a gradient."""
        pairs = zip(self.tensors, self.needs_gradient, strict=True)
        return [tensor.detach().requires_grad_(needed) for tensor, needed in pairs]

    def evaluate(self, function: Callable[..., Any]) -> "Outcome":
        return differentiate(self.bind(function), self.leaves())


Outcome = tuple[list[Tensor], list[Tensor]]  # results, then gradients


def differentiate(
    function: FlatFunction,
    leaves: Sequence[Tensor],
    layout: Callable[[Tensor], Tensor] = lambda tensor: tensor,
) -> Outcome:
    """The results, and the gradients of the leaves that require one.

    `layout` is applied to the gradients that are passed back.
    """
    results = function(*leaves)
    wanted = [leaf for leaf in leaves if leaf.requires_grad]
    outputs = [result for result in results if result.requires_grad]
    upstream = [layout(upstream_gradient(output)) for output in outputs]
    gradients = (
        torch.autograd.grad(outputs, wanted, upstream, materialize_grads=True) if wanted else ()
    )
    return [result.detach() for result in results], list(gradients)


def upstream_gradient(result: Tensor) -> Tensor:
    """Not random, so it is the same on every device. Every float type holds it exactly."""
    steps = torch.arange(result.numel(), device=result.device) % 17 - 8
    return steps.view(result.shape).to(result.dtype) / 8


def _tensors_in(value: Any) -> list[Tensor]:
    return [leaf for leaf in pytree.tree_leaves(value) if isinstance(leaf, Tensor)]
