"""The cache of plans. It travels with the tensors that have those sites, and dies with them."""

import weakref
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from .._sparse_plan import SparsePlan
from ..ops.sparse.sparse_plan import link_sites, sparse_plan
from ._window import Window


class Origin(NamedTuple):
    """The sites that a regular layer read, and its window.

    Its tables are far larger, and most networks never need them again, so they are not kept.
    """

    coords: Tensor
    shape: tuple[int, ...]
    window: Window
    earlier: "Origin | None"


class Sites:
    """A private copy of a tensor's coordinates, and the plans that are known for them."""

    def __init__(self, coords: Tensor, shape: Sequence[int], origin: Origin | None = None) -> None:
        self.coords, self.shape, self.origin = coords.clone(), tuple(shape), origin
        self._plans: dict[object, SparsePlan] = {}
        self._parent: weakref.ref[Sites] | None = None  # alive while a skip connection is

    def updated(self, coords: Tensor, shape: Sequence[int]) -> "Sites":
        """These, or new ones if the tensor's have changed.

        Values are compared, because a version counter misses writes through NumPy or `.data`, and
        a tensor made in inference mode has none.
        """
        if torch.compiler.is_exporting():  # which has no values to compare
            return Sites(coords, shape, self.origin)
        alike = self.shape == tuple(shape) and self.coords.device == coords.device
        return self if alike and torch.equal(self.coords, coords) else Sites(coords, shape)

    def submanifold_plan(self, kernel_size: Sequence[int], dilation: Sequence[int]) -> SparsePlan:
        # Autograd refuses to save a table that was made in inference mode.
        key = *kernel_size, *dilation, torch.is_inference_mode_enabled()
        if key not in self._plans:
            window = kernel_size, 1, 0, dilation
            self._plans[key] = sparse_plan(self.coords, self.shape, *window, submanifold=True)
        return self._plans[key]

    def step_down(self, window: Window) -> tuple[SparsePlan, "Sites"]:
        """A regular layer's plan, and its output's sites."""
        plan = sparse_plan(self.coords, self.shape, *window)
        origin = Origin(self.coords, self.shape, window, self.origin)
        child = Sites(plan.coords.to(self.coords.dtype), plan.shape, origin)
        child._parent = weakref.ref(self)
        return plan, child

    def step_up(self, origin: Origin) -> tuple[SparsePlan, "Sites"]:
        """The inverse of the plan that made these sites, and the sites that it leads back to."""
        parent = self._parent() if self._parent else None
        parent = parent or Sites(origin.coords, origin.shape, origin.earlier)
        plan = plan_between(parent.coords, parent.shape, self.coords, self.shape, origin.window)
        return plan.inverse(), parent


def plan_between(
    input_coords: Tensor,
    input_shape: Sequence[int],
    coords: Tensor,
    shape: Sequence[int],
    window: Window,
) -> SparsePlan:
    """A regular layer's plan, if its output's sites are given."""
    tables = link_sites(input_coords, list(input_shape), coords, list(shape), *window, True)
    return SparsePlan(coords.long(), tuple(shape), input_coords.long(), tuple(input_shape), *tables)
