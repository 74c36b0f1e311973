import torch
import torch.nn.functional as F
from torch import Tensor

from .._widening import widened


def group_points(features: Tensor, indices: Tensor) -> Tensor:
    """See `voxops.group_points`."""
    padded = F.pad(widened(features), (0, 1))
    grouped = padded.gather(2, _places(indices, *features.shape[1:]))
    return grouped.view(*features.shape[:2], *indices.shape[1:]).to(features.dtype)


def interpolate_points(features: Tensor, indices: Tensor, weights: Tensor) -> Tensor:
    """See `voxops.interpolate_points`."""
    wide = widened(features)
    sums = wide.new_zeros(*features.shape[:2], indices.shape[1])
    for index, weight in zip(indices.unbind(2), widened(weights).unbind(2), strict=True):
        sums = sums + weight[:, None] * group_points(wide, index)
    return sums.to(features.dtype)


def _group_points_backward(grad_output: Tensor, indices: Tensor, count: int) -> Tensor:
    """Unrounded: (B, C, N)."""
    places = _places(indices, grad_output.shape[1], count)
    grads = widened(grad_output).reshape(places.shape)
    return grads.new_zeros(*grads.shape[:2], count + 1).scatter_add_(2, places, grads)[..., :count]


def _interpolate_points_backward(
    grad_output: Tensor, features: Tensor, indices: Tensor, weights: Tensor
) -> tuple[Tensor, Tensor]:
    """The gradients of features and weights, unrounded."""
    grad, count = widened(grad_output), features.shape[2]
    grad_features, grad_weights = grad.new_zeros(features.shape), grad.new_zeros(weights.shape)
    for j, index in enumerate(indices.unbind(2)):
        grad_features += _group_points_backward(grad * weights[:, None, :, j], index, count)
        grad_weights[..., j] = (grad * group_points(features, index)).sum(1)
    return grad_features, grad_weights


def _places(indices: Tensor, channels: int, count: int) -> Tensor:
    """(B, C, indices), where one out of range names a spare last point."""
    flat = indices.reshape(indices.shape[0], 1, indices.shape[1:].numel()).long()
    return torch.where((flat >= 0) & (flat < count), flat, count).expand(-1, channels, -1)
