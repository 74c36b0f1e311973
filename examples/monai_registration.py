"""Times a step of MONAI's deformable registration, with and without `voxops.accelerate()`.

Needs `pip install monai`, whose release 1.6.2 cannot be imported on torch 2.16.
The two models are unmodified.
"""

import contextlib
import statistics
import time
from collections.abc import Callable

import torch
import torch.nn.functional as F
from monai.losses import DiffusionLoss
from monai.networks.blocks import DVF2DDF, Warp
from monai.networks.nets import VoxelMorph
from torch import Tensor

import voxops

SHAPE = (96, 112, 96)
ROUNDS = 5

# The warped image and its displacement field, from the moving and the fixed image.
Registration = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]


def smooth_noise(channels: int) -> Tensor:
    return F.interpolate(torch.randn(1, channels, 8, 8, 8), SHAPE, mode="trilinear")


class VelocityField(torch.nn.Module):
    """Diffeomorphic registration of one pair: the parameters are the field itself."""

    def __init__(self) -> None:
        super().__init__()
        self.velocity = torch.nn.Parameter(2 * smooth_noise(3))
        self.integrate, self.warp = DVF2DDF(), Warp()

    def forward(self, moving: Tensor, fixed: Tensor) -> tuple[Tensor, Tensor]:
        displacement = self.integrate(self.velocity)
        return self.warp(moving, displacement), displacement


def step(model: Registration, moving: Tensor, fixed: Tensor) -> float:
    warped, displacement = model(moving, fixed)
    loss = F.mse_loss(warped, fixed) + 0.01 * DiffusionLoss()(displacement)
    loss.backward()
    return float(loss.detach())


def compare(model: torch.nn.Module) -> None:
    moving, fixed = smooth_noise(1), smooth_noise(1)
    settings: dict[str, Callable[[], contextlib.AbstractContextManager[object]]] = {
        "stock": contextlib.nullcontext,
        "voxops": voxops.accelerate,
    }
    seconds: dict[str, list[float]] = {name: [] for name in settings}
    losses = {}
    for _ in range(ROUNDS):
        for name, setting in settings.items():
            model.zero_grad()
            with setting():
                start = time.perf_counter()
                losses[name] = step(model, moving, fixed)
                seconds[name].append(time.perf_counter() - start)
    stock, ours = (statistics.median(times) for times in seconds.values())
    print(
        f"{type(model).__name__}: loss {losses['stock']:.7f} stock, {losses['voxops']:.7f} voxops; "
        f"{stock:.2f} s stock, {ours:.2f} s voxops, {stock / ours:.1f}x"
    )


if __name__ == "__main__":
    torch.manual_seed(0)
    compare(VelocityField())
    compare(VoxelMorph())
