from typing import NamedTuple

import torch
from torch import Tensor
from torch.utils import _pytree


class SparsePlan(NamedTuple):
    """The sites that a sparse convolution writes, and those that each reads. See `sparse_plan`.

    Its two tables are the rulebook. They are int32, and hold -1 where a tap meets no site.
    """

    coords: Tensor  # (N_out, 1 + axes)
    shape: tuple[int, ...]
    input_coords: Tensor  # (N_in, 1 + axes)
    input_shape: tuple[int, ...]
    sources: Tensor  # (*kernel, N_out): the input that each output reads at each tap
    # (*kernel, N_in): the output that reads each input at each tap. A submanifold plan has None, as
    # that would be `sources` with its taps reversed.
    targets: Tensor | None

    def inverse(self) -> "SparsePlan":
        """Leads back to the input's sites, by the same taps, as a transposed convolution does."""
        targets = self.targets
        if targets is None:
            targets = self.sources.flip(list(range(self.sources.ndim - 1)))
        return SparsePlan(
            self.input_coords, self.input_shape, self.coords, self.shape, targets, self.sources
        )

    def to(self, device: torch.device | str | int, non_blocking: bool = False) -> "SparsePlan":
        moved: SparsePlan = _pytree.tree_map_only(
            Tensor, lambda part: part.to(device=device, non_blocking=non_blocking), self
        )
        return moved


SparsePlan.__module__ = "voxops"  # the name that pickles keep
torch.serialization.add_safe_globals([SparsePlan])
_pytree._register_namedtuple(SparsePlan, serialized_type_name="voxops.SparsePlan")  # for export
