"""From the inputs that users have to those that the kernels take, by views and casts.

The operators and their references share these. None checks its arguments, and none copies a tensor
that a kernel can read as it is.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

Lengths = Tensor | Sequence[int]  # of stacked clouds
Integers = Tensor | Sequence[Any]  # a table of sizes, in nested sequences

_Results = TypeVar("_Results")

_PLAIN_TYPES = (int, float, bool, str)


def plain(value: Any) -> Any:
    """With Python's numbers, strings and lists in place of NumPy's and PyTorch's."""
    if type(value) in _PLAIN_TYPES:
        return value
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


def first_columns(rows: Tensor, count: int) -> Tensor:
    return rows[..., :count] if rows.shape[-1] > count else rows


def as_batch_of_one(function: Callable[..., _Results], *args: Any, **options: Any) -> _Results:
    """Calls `function` with a batch axis on the tensors in `args`, and drops the results' one."""
    batched = (arg.unsqueeze(0) if isinstance(arg, Tensor) else arg for arg in args)
    results: Any = function(*batched, **options)
    if isinstance(results, Tensor):
        return cast(_Results, results.squeeze(0))
    return cast(_Results, tuple(result.squeeze(0) for result in results))


def promoted(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """In the narrowest type that holds both."""
    if a.dtype == b.dtype:
        return a, b
    dtype = torch.promote_types(a.dtype, b.dtype)
    return a.to(dtype), b.to(dtype)


def comparable(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Two pieces of geometry, promoted unless they are float32 and a half type."""
    types = a.dtype, b.dtype
    return (a, b) if torch.float32 in types and torch.float64 not in types else promoted(a, b)


def with_geometry(features: Tensor, *geometry: Tensor) -> tuple[Tensor, ...]:
    """Features, then their geometry, which has their type or is float32 beside a half type."""
    if any(tensor.dtype == torch.float64 for tensor in (features, *geometry)):
        return tuple(tensor.double() for tensor in (features, *geometry))
    return features, *(part if part.dtype == features.dtype else part.float() for part in geometry)


def in_one_type(*tensors: Tensor | None) -> tuple[Any, ...]:
    """As they are if they have one type, and otherwise in float32, or float64 if one is."""
    types = [tensor.dtype for tensor in tensors if tensor is not None]
    if all(dtype == types[0] for dtype in types):
        return tensors
    dtype = torch.float64 if torch.float64 in types else torch.float32
    return tuple(None if tensor is None else tensor.to(dtype) for tensor in tensors)


def per_axis(values: Any, count: int) -> list[Any]:
    """From one size for all of `count` axes, or one for each."""
    values = plain(values)
    return list(values) if isinstance(values, (list, range)) else [values] * count
