"""spconv 2's rules for `indice_key`, and what a layer's output takes from its rulebook."""

from typing import Any

from torch import Tensor

from ...._checks import Check
from ....nn._window import window_of
from ..._common import sparse
from ..._common.sparse import Rulebook
from .core import SparseConvTensor


def new_rulebook(check: Check, layer: Any, input: SparseConvTensor) -> Rulebook:
    """For a regular, transposed or pooling layer."""
    if input.find_indice_pair(layer.indice_key) is not None:
        advice = "Only a submanifold or an inverse layer may share a key"
        check.fail(ValueError, "indice_key", "be new", repr(layer.indice_key), advice)
    if getattr(layer, "transposed", False):
        return sparse.transposed_rulebook(input, window_of(layer), layer.output_padding)
    return sparse.regular_rulebook(input, window_of(layer))


def submanifold_rulebook(check: Check, layer: Any, input: SparseConvTensor) -> Rulebook:
    rulebook = input.find_indice_pair(layer.indice_key)
    if rulebook is None:
        input._sites = sparse.current_sites(input._sites, input)
        return sparse.submanifold_rulebook(input, input._sites, window_of(layer))
    if not rulebook.is_subm:
        check.fail(ValueError, "indice_key", "be a submanifold layer's", repr(layer.indice_key))
    _check_reuse(check, layer, input, rulebook, "kernel_size", "dilation")
    return rulebook


def inverse_rulebook(check: Check, layer: Any, input: SparseConvTensor) -> Rulebook:
    rulebook = sparse.inverse_rulebook(check, layer, input)
    if rulebook.is_subm:
        expected = "be a regular or a pooling layer's"
        check.fail(ValueError, "indice_key", expected, repr(layer.indice_key))
    _check_reuse(check, layer, input, rulebook, "kernel_size")
    return rulebook


def output_of(
    input: SparseConvTensor, features: Tensor, rulebook: Rulebook, key: str | None
) -> SparseConvTensor:
    """Its keys are in a copy of the input's dictionary, so other branches do not see this one."""
    output = input.replace_feature(features)
    output.indices, output.spatial_shape = rulebook.out_indices, list(rulebook.plan.shape)
    output.indice_dict = dict(input.indice_dict)
    if key is not None:
        output.indice_dict.setdefault(key, rulebook)
    if not rulebook.is_subm:
        output._sites = None
    return output


def _check_reuse(
    check: Check, layer: Any, input: SparseConvTensor, rulebook: Rulebook, *names: str
) -> None:
    for name in names:
        if (stored := getattr(rulebook.window, name)) != list(getattr(layer, name)):
            sparse.refuse_reuse(check, layer, name, stored, getattr(layer, name))
    if (grid := list(rulebook.plan.input_shape)) != sparse.grid_of(input):
        sparse.refuse_reuse(check, layer, "spatial_shape", grid, sparse.grid_of(input))
    sparse.check_reused_rows(check, layer, input, rulebook)
