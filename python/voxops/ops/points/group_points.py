from functools import partial

from torch import Tensor

from ..._checks import Check
from ..._inputs import as_batch_of_one
from ._gather import gather, is_one_cloud

_check = Check("group_points")


def group_points(features: Tensor, indices: Tensor) -> Tensor:
    """Gathers the features of the points that `indices` names.

    `output[b, :, i, j]` is `features[b, :, indices[b, i, j]]`.

    Args:
        features: (B, C, N), or one cloud without the B, which the others then lack too.
        indices: (B, ...), int32 or int64. One out of range raises IndexError on CPU, and reads as
            zero elsewhere.

    Returns:
        (B, C, ...), contiguous.
    """
    _check.tensors(features=features, indices=indices)
    group = partial(as_batch_of_one, gather) if is_one_cloud(_check, features) else gather
    output: Tensor = group(features, indices)
    return output
