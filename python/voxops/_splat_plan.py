from typing import NamedTuple

import torch
from torch import Tensor
from torch.utils import _pytree


class SplatPlan(NamedTuple):
    """Which frustum points fall in each cell, and lie behind each pixel. See `splat_plan`.

    For each batch element it holds a sparse matrix of cells by pixels, and its transpose, both
    in CSR form and int32. Row k has the entries from `ends[k - 1]` to `ends[k]`. An entry is a
    point's index and its column: a pixel in `cell_entries`, and a cell in `pixel_entries`.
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
