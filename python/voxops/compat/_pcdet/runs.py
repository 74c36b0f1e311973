"""Numbers the members of groups, to keep the first few of each."""

import torch
from torch import Tensor


def places_in_runs(keys: Tensor) -> Tensor:
    """For sorted keys, how many equal ones come before each."""
    return torch.arange(len(keys), device=keys.device) - torch.searchsorted(keys, keys)


def places_in_groups(keys: Tensor) -> Tensor:
    """The same, for keys in any order."""
    ordered, order = keys.sort(stable=True)
    return torch.empty_like(order).scatter_(0, order, places_in_runs(ordered))
