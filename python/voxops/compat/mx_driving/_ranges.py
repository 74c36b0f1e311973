"""Indices out of range: an error on the CPU, and dropped where looking would synchronise."""

import torch
from torch import Tensor

from ..._checks import Check
from ..._torch.onnx import exporting_to_onnx


def can_read(indices: Tensor) -> bool:
    """Whether they have values, and reading them waits for no device."""
    return indices.is_cpu and not (torch.compiler.is_compiling() or exporting_to_onnx())


def all_in_range(check: Check, limits: dict[str, tuple[Tensor, int]]) -> Tensor | None:
    """On the CPU, raises for an index out of range. Otherwise returns the mask of valid ones."""
    if not all(can_read(indices) for indices, _ in limits.values()):
        return torch.stack([(at >= 0) & (at < limit) for at, limit in limits.values()]).all(0)
    for name, (indices, limit) in limits.items():
        check.indices(name, indices, limit)
    return None


def or_dropped(kept: Tensor | None, indices: Tensor) -> Tensor:
    return indices if kept is None else torch.where(kept, indices, -1)
