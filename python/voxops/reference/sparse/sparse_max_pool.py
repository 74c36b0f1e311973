import torch.nn.functional as F
from torch import Tensor

from ..._sparse_plan import SparsePlan
from .._common.segments import find_winners, take_winners


def sparse_max_pool(features: Tensor, plan: SparsePlan) -> Tensor:
    """See `voxops.sparse_max_pool`."""
    return _sparse_max_pool(features, plan.sources)[0]


def _sparse_max_pool(features: Tensor, sources: Tensor) -> tuple[Tensor, Tensor]:
    """Returns also the row that each value came from, or -1."""
    table = sources.flatten(0, -2).long()
    taps, outputs = ((table >= 0) & (table < len(features))).nonzero().unbind(1)
    inputs = table[taps, outputs]
    pairs = find_winners(features[inputs], outputs, table.shape[1], "max")
    winners = F.pad(inputs, (0, 1), value=-1)[pairs]
    return take_winners(features, winners), winners
