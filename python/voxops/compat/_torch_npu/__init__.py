"""What DrivingSDK's models take from torch_npu. The launcher moves their tensors."""

import sys

import torch

from .._common.aliases import missing_attribute, stand_in
from . import _openmmlab, contrib, npu, optim
from ._operators import npu_fusion_attention, npu_rms_norm, npu_rotary_mul

__all__ = ["contrib", "npu", "npu_fusion_attention", "npu_rms_norm", "npu_rotary_mul", "optim"]

__getattr__ = missing_attribute("torch_npu")


def supply() -> None:
    """Does nothing if torch_npu is installed. This lasts for the rest of the process."""
    stand_in("torch_npu", sys.modules[__name__])
    if sys.modules.get("torch_npu") is not sys.modules[__name__]:
        return
    vars(torch)["npu"] = npu
    below = {"": npu, ".amp": torch.cuda.amp, ".amp.autocast_mode": torch.cuda.amp.autocast_mode}
    for package in ("torch", "torch_npu"):
        sys.modules.update({f"{package}.npu{path}": module for path, module in below.items()})
    _openmmlab.patch()
