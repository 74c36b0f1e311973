from torch import Tensor

from ..._checks import Check
from ._gather import gather

_check = Check("group_points")


def group_points(features: Tensor, indices: Tensor) -> Tensor:
    """Gathers the features of the points that `indices` names.

    `output[b, :, i, j]` is `features[b, :, indices[b, i, j]]`.

    Args:
        features: (B, C, N).
        indices: (B, ...), int32 or int64. One out of range raises IndexError on CPU, and reads as
            zero elsewhere.

    Returns:
        (B, C, ...), contiguous.
    """
    _check.tensors(features=features, indices=indices)
    output: Tensor = gather(features, indices)
    return output
