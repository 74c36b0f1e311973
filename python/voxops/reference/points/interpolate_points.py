from torch import Tensor

from ..._inputs import as_batch_of_one, with_geometry
from ..._widening import widened
from .._common.gather import gather, scatter_add


def interpolate_points(features: Tensor, indices: Tensor, weights: Tensor) -> Tensor:
    """See `voxops.interpolate_points`."""
    if features.ndim == 2:
        return as_batch_of_one(interpolate_points, features, indices, weights)
    wide, weights = map(widened, with_geometry(features, weights))
    sums = wide.new_zeros(*features.shape[:2], indices.shape[1])
    for index, weight in zip(indices.unbind(2), weights.unbind(2), strict=True):
        sums = sums + weight[:, None] * gather(wide, index)
    return sums.to(features.dtype)


def _interpolate_points_backward(
    grad_output: Tensor, features: Tensor, indices: Tensor, weights: Tensor
) -> tuple[Tensor, Tensor]:
    """The gradients of features and weights, unrounded."""
    grad, count = widened(grad_output), features.shape[2]
    grad_features, grad_weights = grad.new_zeros(features.shape), grad.new_zeros(weights.shape)
    for j, index in enumerate(indices.unbind(2)):
        grad_features += scatter_add(grad * weights[:, None, :, j], index, count)
        grad_weights[..., j] = (grad * gather(features, index)).sum(1)
    return grad_features, grad_weights
