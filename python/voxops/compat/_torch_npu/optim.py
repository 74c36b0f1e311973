"""torch's optimizers, with the method that the fused ones add."""

import torch
from torch import Tensor

from .._common.aliases import missing_attribute

__all__ = ["NpuFusedAdam", "NpuFusedAdamW", "NpuFusedSGD"]

__getattr__ = missing_attribute("torch_npu.optim")


class _Clipping(torch.optim.Optimizer):
    def clip_grad_norm_fused_(self, max_norm: float, norm_type: float = 2) -> Tensor:
        """Clips the gradients of all groups together. Returns their norm before that."""
        parameters = [parameter for group in self.param_groups for parameter in group["params"]]
        return torch.nn.utils.clip_grad_norm_(parameters, max_norm, norm_type)


class NpuFusedAdam(torch.optim.Adam, _Clipping):
    pass


class NpuFusedAdamW(torch.optim.AdamW, _Clipping):
    pass


class NpuFusedSGD(torch.optim.SGD, _Clipping):
    pass
