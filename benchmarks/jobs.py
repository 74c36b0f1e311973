"""An operator that has channels, beside stock PyTorch, on inputs of any shape and type."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from .case import gradients


@dataclass(frozen=True)
class Variant:
    channels: int = 32
    batch: int = 1
    elements: int = 16_384  # voxels or points, in each batch element
    channels_last: bool = False
    dtype: torch.dtype = torch.float32
    mode: str = "bilinear"
    padding: str = "zeros"

    def volume(self) -> tuple[int, int, int]:
        side = round((self.elements * 2) ** (1 / 3))
        return max(self.elements // side**2, 1), side, side

    def features(self, *shape: int) -> Tensor:
        """(B, C, *shape)."""
        if self.channels_last:
            return torch.randn(self.batch, *shape, self.channels, dtype=self.dtype).movedim(-1, 1)
        return torch.randn(self.batch, self.channels, *shape, dtype=self.dtype)

    def pillars(self, *shape: int) -> tuple[Tensor, tuple[int, int, int]]:
        """Random coords, (B, *shape, 3), about 16 to a cell, and the size of their grid."""
        side = math.ceil(math.sqrt(self.elements / 16))
        coords = torch.randint(side + 1, (self.batch, *shape, 3)) * torch.tensor([1, 1, 0])
        return coords.int(), (side, side, 1)

    def sites(self) -> tuple[Tensor, tuple[int, int, int]]:
        """A rough surface through each sample's grid, (B * elements, 4) in order, and the grid."""
        side = math.ceil(math.sqrt(self.elements))
        sample, place = torch.unravel_index(
            torch.arange(self.batch * self.elements), (self.batch, self.elements)
        )
        heights = torch.randint(2, place.shape) + place % side // 8 % 8
        return torch.stack([sample, place // side, place % side, heights], 1), (side, side, 10)


@dataclass(frozen=True)
class Job:
    ours: Callable[..., Tensor]
    stock: Callable[..., Tensor]
    inputs: tuple[Tensor, ...]  # those that have gradients

    def forward(self) -> list[Callable[[], object]]:
        return [partial(function, *self.inputs) for function in (self.ours, self.stock)]

    def backward(self) -> list[Callable[[], object]]:
        leaves = [tensor.detach().requires_grad_() for tensor in self.inputs]
        return [gradients(function(*leaves), *leaves)[1] for function in (self.ours, self.stock)]
