"""Puts our attention in place of each model's own copy, and takes it out again.

A kernel from the Hugging Face Hub becomes the `forward` of a layer, not of its class, so it stays.
"""

import inspect
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial, wraps
from types import FunctionType, ModuleType
from typing import Any

import torch

from .._common.imports import rebind, when_imported
from . import attention

Function = Callable[..., Any]

MODELS = [
    "d_fine",
    "deformable_detr",
    "deimv2",
    "grounding_dino",
    "lw_detr",
    "mask2former",
    "mm_grounding_dino",
    "omdet_turbo",
    "oneformer",
    "pp_doclayout_v2",
    "pp_doclayout_v3",
    "pp_doclayout_v4",
    "rf_detr",
    "rt_detr",
    "rt_detr_v2",
]

_FUNCTIONS: list[Function] = [
    attention.multi_scale_deformable_attention,
    attention.multi_scale_deformable_attention_v2,
]

# These layers keep the function in an attribute, from when they are built.
_HOLDERS = "DFineMultiscaleDeformableAttention", "Deimv2MultiscaleDeformableAttention"
_HELD = "ms_deformable_attn_core"


def patch(undo: ExitStack) -> None:
    """Imports no part of transformers. Later imports go on adding to `undo`."""
    for model in MODELS:
        name = f"transformers.models.{model}.modeling_{model}"
        undo.callback(when_imported(name, partial(_patch_model, undo)))


def _patch_model(undo: ExitStack, module: ModuleType) -> None:
    """Models have changed from one form to another between releases, so each form is tried."""
    names = vars(module)
    if "MultiScaleDeformableAttention" in names:
        _patch_layer(undo, names["MultiScaleDeformableAttention"])
    holders = [names[name] for name in _HOLDERS if name in names]
    for ours in _FUNCTIONS:
        if not _matches(ours, names.get(ours.__name__)):
            continue
        theirs = names[ours.__name__]
        replacement = _replacement(ours, theirs)
        for holder in holders:
            _patch_holder(undo, holder, theirs, replacement)
        # Held functions keep their name, so that the layers are pickled as they always were.
        if not holders:
            rebind([(theirs, replacement)])
            undo.callback(rebind, [(replacement, theirs)])


def _patch_layer(undo: ExitStack, layer: Any) -> None:
    theirs = getattr(layer, "forward", None)
    if _matches(attention.forward, theirs):
        undo.callback(setattr, layer, "forward", theirs)
        layer.forward = _replacement(attention.forward, layer.forward)


def _patch_holder(undo: ExitStack, holder: type, theirs: Function, replacement: Function) -> None:
    """A property comes before the attribute of each layer, whenever that was built."""

    def read(layer: object) -> Any:
        if _HELD not in layer.__dict__:
            raise AttributeError(_HELD)  # `nn.Module` then looks among its submodules
        held = layer.__dict__[_HELD]
        return replacement if held is theirs else held

    def write(layer: object, function: object) -> None:
        layer.__dict__[_HELD] = theirs if function is replacement else function

    # Compiled by torch 2.10, the lookup finds the property again, without end.
    getter = torch.compiler.disable(read) if torch.__version__ < "2.16" else read
    if not hasattr(holder, _HELD):
        setattr(holder, _HELD, property(getter, write))
        undo.callback(delattr, holder, _HELD)


def _matches(ours: Function, theirs: object) -> bool:
    return isinstance(theirs, FunctionType) and _parameters(ours) == _parameters(theirs)


def _parameters(function: Function) -> list[tuple[object, ...]]:
    return [(p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()]


def _replacement(ours: Function, theirs: Function) -> Function:
    @wraps(theirs)  # pickle then names their module
    def call(*args: Any, **kwargs: Any) -> Any:
        result = ours(*args, **kwargs)
        return theirs(*args, **kwargs) if result is NotImplemented else result

    return call
