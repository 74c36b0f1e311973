"""The conversions that the originals' wrappers and bindings make unasked.

Each passes on what it does not know, for the operator's own checks to name.
"""

from typing import Any

import torch
from torch import Tensor

from ..._checks import INDEX_TYPES


def as_indices(tensor: Tensor) -> Tensor:
    """Floats are truncated toward zero."""
    return tensor if tensor.dtype in INDEX_TYPES else tensor.to(torch.int64)


def as_int(value: Any) -> Any:
    """pybind11 calls `int` on a tensor or NumPy value of one element, of whatever type."""
    return int(value.item()) if getattr(value, "shape", None) in ((), (1,)) else value


def as_ints(values: Any) -> Any:
    if getattr(values, "ndim", None) == 1:
        return [int(value) for value in values.tolist()]
    return [as_int(value) for value in values] if isinstance(values, (list, tuple)) else values
