"""voxops beside another library, whose results may differ in form and in rounding."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .case import Result, training_step
from .measure import time_both
from .sensors import Sensors


def close(ours: Result, theirs: Result) -> Tensor:
    if isinstance(ours, tuple):
        return torch.stack(
            [close(*pair).float().mean() for pair in zip(ours, theirs, strict=True)]
        ).min()
    assert isinstance(theirs, Tensor)
    return (ours - theirs).abs() <= 1e-4 * theirs.abs().max()


@dataclass(frozen=True)
class Comparison:
    ours: Callable[[], Any]
    theirs: Callable[[], Any]
    agreement: Callable[[Any, Any], Tensor] = close  # takes both results; 1 where they agree

    def figures(self, seconds: float) -> list[str]:
        """Our time and theirs in ms, and the ratio."""
        own, peer = time_both(self.ours, self.theirs, self._check, seconds)
        return [f"{figure:.1f}" for figure in (own * 1e3, peer * 1e3, peer / own)]

    def _check(self, ours: Any, theirs: Any) -> None:
        """Not everywhere, as libraries round differently on faces and edges, and break ties."""
        share = self.agreement(ours, theirs).float().mean().item()
        assert share > 0.99, f"only {share:.1%} of the results agree"


Comparisons = Mapping[str, Callable[[Sensors], Comparison]]


def of_functions(
    ours: Callable[..., Tensor], theirs: Callable[..., Tensor], *inputs: Tensor, train: bool
) -> Comparison:
    """Forward alone, or with the backward pass."""
    prepare = training_step if train else partial
    return Comparison(prepare(ours, *inputs), prepare(theirs, *inputs))


def both_ways(operator: str, case: str, make: Callable[[bool, Sensors], Comparison]) -> Comparisons:
    """`make` is told whether to train."""
    return {
        f"{operator} {case}": partial(make, False),
        f"{operator} with backward {case}": partial(make, True),
    }
