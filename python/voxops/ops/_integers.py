"""Small tables of sizes, which callers give as tensors or as nested sequences."""

from typing import Any

import torch
from torch import Tensor

from .._checks import Check
from .._inputs import plain
from .._torch.autograd import is_jit_tracing

_SEQUENCES = list, tuple


def as_integer_tensor(check: Check, name: str, values: Any) -> Tensor:
    """A sequence becomes an int64 tensor on the CPU."""
    if not isinstance(values, _SEQUENCES):
        check.tensors(**{name: values})
        tensor: Tensor = values
        return tensor
    if is_jit_tracing():  # sizes are then tensors, and must stay so
        return _stacked(values)
    return torch.tensor(_checked(check, name, plain(values)), dtype=torch.int64, device="cpu")


def check_is_near(check: Check, name: str, table: Tensor, device: torch.device) -> None:
    """A table on the CPU can go to any device without a wait."""
    if table.device != device and not table.is_cpu:
        places = "cpu" if device.type == "cpu" else f"{device} or cpu"
        check.fail(ValueError, name, f"be on {places}", table.device)


def _checked(check: Check, name: str, values: Any) -> Any:
    if not isinstance(values, list):
        return check.size(name, values)
    rows = [_checked(check, name, value) for value in values]
    lengths = [len(row) if isinstance(row, list) else None for row in rows]
    if any(length != lengths[0] for length in lengths):
        check.fail(ValueError, name, "have rows of one length", rows)
    return rows


def _stacked(values: Any) -> Tensor:
    if isinstance(values, _SEQUENCES) and values:
        return torch.stack([_stacked(value) for value in values])
    return values if isinstance(values, Tensor) else torch.tensor(values, dtype=torch.int64)
