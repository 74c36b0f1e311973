"""The conversions that the originals' wrappers and bindings make unasked.

Each passes on what it does not know, for the operator's own checks to name.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..._checks import INDEX_TYPES
from ..._torch.autograd import may_be_differentiated


def as_indices(tensor: Tensor) -> Tensor:
    """Floats are truncated toward zero."""
    return tensor if tensor.dtype in INDEX_TYPES else tensor.to(torch.int64)


def as_scores(scores: Tensor) -> Tensor:
    """The originals only sort them, so any type will do. Integers give way to their ranks."""
    if not isinstance(scores, Tensor) or scores.is_floating_point():
        return scores
    values = scores.long().flatten().contiguous()
    return torch.searchsorted(values.sort().values, values).double().view(scores.shape)


def as_number(value: Any) -> Any:
    """pybind11 takes a tensor or NumPy value of one element for a number."""
    return value.item() if _has_one_element(value) else value


def as_int(value: Any) -> Any:
    """For an integer too, whatever its type."""
    return int(value.item()) if _has_one_element(value) else value


def as_numbers(values: Any) -> Any:
    """From any sequence, such as a configuration library's."""
    return [as_number(value) for value in values] if isinstance(values, Sequence) else values


def as_ints(values: Any) -> Any:
    if getattr(values, "ndim", None) == 1:
        return [int(value) for value in values.tolist()]
    return [as_int(value) for value in values] if isinstance(values, Sequence) else values


def held_for_backward(tensor: Tensor, features: Tensor) -> Tensor:
    """A copy, if `features` may need a gradient.

    The originals keep a copy too, or hide theirs from autograd. So their callers may write to the
    tensor's buffer before the backward pass, or have made it in inference mode.
    """
    return tensor.clone() if may_be_differentiated(features) else tensor


def _has_one_element(value: Any) -> bool:
    return getattr(value, "shape", None) in ((), (1,))
