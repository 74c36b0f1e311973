from typing import NamedTuple

import torch
from torch import Tensor
from torch.utils import _pytree


class SplatPlan(NamedTuple):
    """Which frustum points fall in each cell, and lie behind each pixel. See `splat_plan`.

    All four tensors are int32. Within a batch element, list k is the entries from the end of list
    k - 1 to its own, and an entry is a point's number and its pixel's, or its cell's.
    """

    cell_ends: Tensor  # (B, Y, X) or (B, Z, Y, X)
    cell_entries: Tensor  # (B, cams, D, H, W, 2)
    pixel_ends: Tensor  # (B, cams, H, W)
    pixel_entries: Tensor  # (B, cams, D, H, W, 2)

    def to(self, device: torch.device | str | int, non_blocking: bool = False) -> "SplatPlan":
        return SplatPlan(*(part.to(device=device, non_blocking=non_blocking) for part in self))


SplatPlan.__module__ = "voxops"  # the name that pickles keep
torch.serialization.add_safe_globals([SplatPlan])
_pytree._register_namedtuple(SplatPlan, serialized_type_name="voxops.SplatPlan")  # for export
