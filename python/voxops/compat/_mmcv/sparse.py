"""The `forward` of mmcv's sparse layers. The classes, weights and containers stay mmcv's own."""

import importlib
from collections.abc import Callable
from typing import Any

import torch

from ..._checks import Check
from ..._sparse_plan import SparsePlan
from ...nn._sites import Sites, plan_between
from ...nn._window import Window, checked_window
from ...ops.sparse.sparse_conv import sparse_conv
from .._common import sparse
from .._common.sparse import Rulebook
from .._common.sparse_weights import as_torch_weight, convert_saved_weight


def convolve(layer: Any, input: Any) -> Any:
    """`SparseConvolution.forward`. A known key is reused, whatever kernel it was made for."""
    if layer.conv1x1:
        return NotImplemented  # mmcv's own is a plain product
    check = Check(type(layer).__name__)
    sparse.check_input(check, layer, input, _tensor_type())
    window = _window(check, layer)
    if layer.inverse:
        rulebook = sparse.inverse_rulebook(check, layer, input)
    elif (rulebook := input.find_indice_pair(layer.indice_key)) is None:
        rulebook = _new_rulebook(layer, input, window)
        if layer.indice_key is not None:
            input.indice_dict[layer.indice_key] = rulebook
    sparse.check_reused_rows(check, layer, input, rulebook)
    plan = rulebook.plan
    if layer.subm and plan.targets is not None:
        if not rulebook.is_subm:
            check.fail(ValueError, "indice_key", "be a submanifold layer's", repr(layer.indice_key))
        plan = _with_a_centre(plan)
    weight = sparse.first_taps(check, layer, as_torch_weight(layer.weight, "RSCK"), rulebook)
    features = sparse_conv(input.features, weight, plan, layer.bias)
    return _output(input, features, rulebook)


def pool(layer: Any, input: Any) -> Any:
    """`SparseMaxPool.forward`."""
    check = Check(type(layer).__name__)
    sparse.check_input(check, layer, input, _tensor_type())
    rulebook = _new_rulebook(layer, input, _window(check, layer))
    return _output(input, sparse.max_pool_from_zero(input.features, rulebook.plan), rulebook)


def weight_loader(owner: Any) -> Callable[..., None]:
    """A `_load_from_state_dict` for `SparseConvolution`, which takes spconv 2's weights too."""
    load = owner._load_from_state_dict

    def convert_and_load(layer: Any, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
        likely = ["RSCK", "KRSC"]
        if rest[0].get("version") == 2:  # as MMDetection3D marks spconv 2's
            likely.reverse()
        convert_saved_weight(layer, state_dict, prefix, "RSCK", likely)
        load(layer, state_dict, prefix, *rest)

    return convert_and_load


def _tensor_type() -> Any:
    return importlib.import_module("mmcv.ops.sparse_structure").SparseConvTensor


def _window(check: Check, layer: Any) -> Window:
    sizes = layer.kernel_size, layer.stride, layer.padding, layer.dilation
    return checked_window(check, layer.ndim, *sizes)


def _new_rulebook(layer: Any, input: Any, window: Window) -> Rulebook:
    if not layer.subm:
        if getattr(layer, "transposed", False):
            return sparse.transposed_rulebook(input, window, layer.output_padding)
        return sparse.regular_rulebook(input, window)
    kernel, dilation = window.kernel_size, window.dilation
    if all(k == 1 or (k % 2 == 1 and d == 1) for k, d in zip(kernel, dilation, strict=True)):
        # Under None mmcv keeps what the last layer with no key made, and never reads it.
        known = input.indice_dict.get(None)
        sites = sparse.current_sites(known if isinstance(known, Sites) else None, input)
        input.indice_dict[None] = sites
        return sparse.submanifold_rulebook(input, sites, window)
    # mmcv pads by half the kernel, which then leaves the window off centre.
    window = Window(kernel, [1] * len(kernel), [k // 2 for k in kernel], dilation)
    indices, grid = input.indices, sparse.grid_of(input)
    plan = plan_between(indices, grid, indices, grid, window)
    return Rulebook(plan, indices, indices, window, True)


def _with_a_centre(plan: SparsePlan) -> SparsePlan:
    """mmcv joins each site to itself at the tap with most pairs, taking that for the centre.

    In a dilated kernel it is not, but weights that were trained there have learnt so.
    """
    assert plan.targets is not None
    busiest = (plan.sources >= 0).sum(-1).argmax()
    kernel, sites = plan.sources.shape[:-1], plan.sources.shape[-1]
    is_centre = (torch.arange(kernel.numel(), device=busiest.device) == busiest).view(*kernel, 1)
    itself = torch.arange(sites, dtype=torch.int32, device=busiest.device)
    sources, targets = (itself.where(is_centre, table) for table in (plan.sources, plan.targets))
    return plan._replace(sources=sources, targets=targets)


def _output(input: Any, features: torch.Tensor, rulebook: Rulebook) -> Any:
    grid = list(rulebook.plan.shape)
    output = _tensor_type()(features, rulebook.out_indices, grid, input.batch_size, input.grid)
    output.indice_dict = input.indice_dict
    return output
