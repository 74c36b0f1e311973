from torch import Tensor

from ..._inputs import as_batch_of_one
from .._common.gather import gather


def group_points(features: Tensor, indices: Tensor) -> Tensor:
    """See `voxops.group_points`."""
    if features.ndim == 2:
        return as_batch_of_one(gather, features, indices)
    return gather(features, indices)
