"""`record_voxel_count`: a buffer, and so an entry in checkpoints, of a layer's most sites."""

from typing import Any

import torch
from torch import Tensor, nn

_BUFFER = "max_num_voxels_during_training"


class VoxelCounter(nn.Module):
    def get_max_num_voxels(self) -> Tensor | None:
        return self._buffers.get(_BUFFER)

    def _start_counting(self, device: torch.device | str | None = None) -> None:
        self.register_buffer(_BUFFER, torch.zeros(1, dtype=torch.int32, device=device))

    def _count(self, sites: int) -> None:
        if (most := self.get_max_num_voxels()) is not None:
            most.clamp_(min=sites)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
        if (most := self.get_max_num_voxels()) is not None:
            state_dict.setdefault(prefix + _BUFFER, torch.zeros_like(most))
        super()._load_from_state_dict(state_dict, prefix, *rest)
