from torch import Tensor

from .._common.gather import gather


def group_points(features: Tensor, indices: Tensor) -> Tensor:
    """See `voxops.group_points`."""
    return gather(features, indices)
