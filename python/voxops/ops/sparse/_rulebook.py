"""Checks a caller's plan, and hands its tables to the core, which checks their every entry."""

import torch
from torch import Tensor

from ..._checks import FLOAT_TYPES, Check
from ..._runtime import to_dlpack
from ..._sparse_plan import SparsePlan


def check_beside_plan(check: Check, plan: SparsePlan, **tensors: Tensor) -> None:
    if not isinstance(plan, SparsePlan):
        check.fail(TypeError, "plan", "come from sparse_plan", type(plan).__name__)
    parts = {"plan.coords": plan.coords, "plan.input_coords": plan.input_coords}
    parts |= {"plan.sources": plan.sources}
    parts |= {} if plan.targets is None else {"plan.targets": plan.targets}
    check.tensors(**tensors, **parts)


def check_tables(check: Check, features: Tensor, sources: Tensor, targets: Tensor | None) -> None:
    check.dtype("features", features, FLOAT_TYPES)
    check.dtype("plan.sources", sources, (torch.int32,))
    if not 2 <= sources.ndim <= 5:
        check.bad_shape("plan.sources", sources, "(*kernel, N_out)")
    if targets is not None:
        check.dtype("plan.targets", targets, (torch.int32,))
        if targets.shape[:-1] != sources.shape[:-1]:
            check.bad_shape("plan.targets", targets, "(*kernel, N_in) with the kernel of sources")
    inputs = (sources if targets is None else targets).shape[-1]
    if features.ndim != 2 or features.shape[0] != inputs:
        check.bad_shape(
            "features", features, "(N, C), a row for each of the plan's sites,", N=inputs
        )


def as_rulebook(table: Tensor) -> object:
    return to_dlpack(table.flatten(0, -2).contiguous())
