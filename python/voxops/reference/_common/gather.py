"""A gather along the point axis, and its transpose. An index out of range reads as zero."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from ..._widening import widened


def gather(features: Tensor, indices: Tensor) -> Tensor:
    """(B, C, N) and (B, ...) to (B, C, ...)."""
    padded = F.pad(widened(features), (0, 1))
    grouped = padded.gather(2, _padded_indices(indices, *features.shape[1:]))
    return grouped.view(*features.shape[:2], *indices.shape[1:]).to(features.dtype)


def scatter_add(values: Tensor, indices: Tensor, count: int) -> Tensor:
    """(B, C, ...) and (B, ...) to (B, C, count), unrounded."""
    flat = _padded_indices(indices, values.shape[1], count)
    terms = widened(values).reshape(flat.shape)
    return terms.new_zeros(*terms.shape[:2], count + 1).scatter_add_(2, flat, terms)[..., :count]


def _padded_indices(indices: Tensor, channels: int, count: int) -> Tensor:
    """(B, C, indices), where one out of range becomes `count`, the index of a padding point."""
    flat = indices.reshape(indices.shape[0], 1, math.prod(indices.shape[1:])).long()
    return torch.where((flat >= 0) & (flat < count), flat, count).expand(-1, channels, -1)
