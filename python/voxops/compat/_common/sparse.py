"""The sparse layers' steps that spconv 2 shares with mmcv and DrivingSDK, which forked spconv 1."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ..._checks import Check
from ..._sparse_plan import SparsePlan
from ...nn._dense import check_rows
from ...nn._sites import Sites, plan_between
from ...nn._window import Window
from ...ops.sparse.sparse_max_pool import sparse_max_pool
from ...ops.sparse.sparse_plan import sparse_plan
from ...ops.voxels.scatter_reduce import scatter_reduce
from ...ops.voxels.unique_voxels import unique_voxels
from .casts import as_ints


class Rulebook(NamedTuple):
    """What a layer keeps under its `indice_key`: a plan, and the indices that its tensors hold."""

    plan: SparsePlan
    indices: Tensor
    out_indices: Tensor
    window: Window
    is_subm: bool

    def inverse(self) -> "Rulebook":
        return self._replace(
            plan=self.plan.inverse(), indices=self.out_indices, out_indices=self.indices
        )


def check_input(check: Check, layer: Any, input: Any, tensor_type: type[Any]) -> None:
    if not isinstance(input, tensor_type):
        got = f"{type(input).__module__}.{type(input).__name__}"
        check.fail(TypeError, "input", f"be a {tensor_type.__module__}.SparseConvTensor", got)
    if len(input.spatial_shape) != layer.ndim:
        got = f"spatial_shape {grid_of(input)}"
        check.fail(ValueError, "input", f"have {layer.ndim} axes", got)
    check_rows(check, input.features, input.indices, layer.ndim)
    channels = input.features.shape[1]
    if channels != getattr(layer, "in_channels", channels):
        check.fail(ValueError, "input", f"have {layer.in_channels} channels", channels)


def grid_of(input: Any) -> list[int]:
    return list(as_ints(input.spatial_shape))


def current_sites(known: Sites | None, input: Any) -> Sites:
    sites = input.indices, grid_of(input)
    return Sites(*sites) if known is None else known.updated(*sites)


def submanifold_rulebook(input: Any, sites: Sites, window: Window) -> Rulebook:
    plan = sites.submanifold_plan(window.kernel_size, window.dilation)
    return Rulebook(plan, input.indices, input.indices, window, True)


def regular_rulebook(input: Any, window: Window) -> Rulebook:
    plan = sparse_plan(input.indices, grid_of(input), *window)
    return Rulebook(plan, input.indices, plan.coords.int(), window, False)


def transposed_rulebook(input: Any, window: Window, output_padding: Sequence[int]) -> Rulebook:
    """It has each site that an input reaches. As in the originals, dilation adds no cells."""
    axes = zip(grid_of(input), *window[:3], output_padding, strict=True)
    shape = [(size - 1) * step - 2 * pad + k + extra for size, k, step, pad, extra in axes]
    indices = input.indices.long()
    stride, padding, dilation = (indices.new_tensor(sizes) for sizes in window[1:])
    taps = torch.ones(window.kernel_size, device=indices.device).nonzero()
    places = (indices[:, None, 1:] * stride - padding) + taps * dilation
    places.masked_fill_(places >= indices.new_tensor(shape), -1)
    samples = indices[:, None, :1].expand(-1, len(taps), 1)
    coords, _, _ = unique_voxels(torch.cat([samples, places], 2).flatten(0, 1))
    plan = plan_between(coords, shape, indices, grid_of(input), window).inverse()
    return Rulebook(plan, input.indices, coords.int(), window, False)


def inverse_rulebook(check: Check, layer: Any, input: Any) -> Rulebook:
    rulebook: Rulebook | None = input.find_indice_pair(layer.indice_key)
    if rulebook is None:
        expected = "be that of an earlier layer, which this one undoes"
        check.fail(ValueError, "indice_key", expected, repr(layer.indice_key))
    if math.prod(rulebook.window.kernel_size) != math.prod(layer.kernel_size):
        refuse_reuse(check, layer, "kernel_size", rulebook.window.kernel_size, layer.kernel_size)
    return rulebook.inverse()


def check_reused_rows(check: Check, layer: Any, input: Any, rulebook: Rulebook) -> None:
    if (rows := len(rulebook.indices)) != len(input.indices):
        refuse_reuse(check, layer, "the number of sites", rows, len(input.indices))


def refuse_reuse(check: Check, layer: Any, name: str, stored: object, got: object) -> None:
    expected = f"be {stored}, as where the indice_key {layer.indice_key!r} was first used"
    check.fail(ValueError, name, expected, got)


def first_taps(check: Check, layer: Any, weight: Tensor, rulebook: Rulebook) -> Tensor:
    """A weight in torch's layout, for a rulebook that was made for another kernel.

    mmcv and DrivingSDK pair the taps of both in order, and Cylinder3D's checkpoints depend on that.
    """
    kernel = rulebook.window.kernel_size
    if list(weight.shape[2:]) == kernel:
        return weight
    if math.prod(weight.shape[2:]) < (taps := math.prod(kernel)):
        refuse_reuse(check, layer, "kernel_size", f"at least {kernel}", layer.kernel_size)
    return weight.flatten(2)[..., :taps].reshape(*weight.shape[:2], *kernel)


def max_pool_from_zero(features: Tensor, plan: SparsePlan) -> Tensor:
    """max(0, the inputs), with NaN passed over. Each input that equals it gets the gradient."""
    pooled: Tensor = _MaxPoolFromZero.apply(features, plan)
    return pooled


class _MaxPoolFromZero(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: Tensor, plan: SparsePlan) -> Tensor:
        pooled = sparse_max_pool(features.where(features > 0, 0), plan)
        ctx.save_for_backward(features, pooled, plan.sources)
        return pooled

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        features, pooled, sources = ctx.saved_tensors
        table = sources.flatten(0, -2)
        taps, outputs = (table >= 0).nonzero().unbind(1)
        inputs = table[taps, outputs]
        shares = grad[outputs].where(features[inputs] == pooled[outputs], 0)
        return scatter_reduce(shares, inputs, len(features)), None
