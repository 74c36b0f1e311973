"""Each operator that has channels, beside stock PyTorch, on inputs of any shape and type."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

import voxops
from voxops import reference

from .case import gradients
from .cases.bev import multiplied_out, pillars_of, scatter_add
from .cases.points import blend, gather


@dataclass(frozen=True)
class Variant:
    channels: int = 32
    batch: int = 1
    places: int = 16_384  # voxels or points, in each batch element
    channels_last: bool = False
    dtype: torch.dtype = torch.float32
    mode: str = "bilinear"
    padding: str = "zeros"

    def volume(self) -> tuple[int, int, int]:
        side = round((self.places * 2) ** (1 / 3))
        return max(self.places // side**2, 1), side, side

    def features(self, *places: int) -> Tensor:
        """(B, C, *places)."""
        if self.channels_last:
            return torch.randn(self.batch, *places, self.channels, dtype=self.dtype).movedim(-1, 1)
        return torch.randn(self.batch, self.channels, *places, dtype=self.dtype)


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


def grid_sample3d(v: Variant) -> Job:
    volume = v.features(*v.volume())
    motion = torch.eye(3, 4) + 0.03 * torch.randn(v.batch, 3, 4)
    grid = F.affine_grid(motion, list(volume.shape), align_corners=False).to(v.dtype)
    options = v.mode, v.padding
    return Job(
        lambda *inputs: voxops.grid_sample3d(inputs[0], inputs[1], *options),
        lambda *inputs: F.grid_sample(inputs[0], inputs[1], *options, align_corners=False),
        (volume, grid),
    )


def adaptive_max_pool3d(v: Variant) -> Job:
    size = tuple(math.ceil(side / 3) for side in v.volume())
    ours, stock = (partial(m.adaptive_max_pool3d, output_size=size) for m in (voxops, F))
    return Job(ours, stock, (v.features(*v.volume()),))


def _coords(v: Variant, *places: int) -> tuple[Tensor, tuple[int, int, int]]:
    side = math.ceil(math.sqrt(v.places / 16))
    coords = torch.randint(side + 1, (v.batch, *places, 3)) * torch.tensor([1, 1, 0])
    return coords.int(), (side, side, 1)


def voxel_pool(v: Variant) -> Job:
    coords, size = _coords(v, v.places)
    cells = pillars_of(coords, size)
    return Job(
        lambda rows: voxops.voxel_pool(coords, rows, size),
        lambda rows: scatter_add(cells, rows.flatten(0, 1), v.batch, size),
        (torch.randn(v.batch, v.places, v.channels, dtype=v.dtype),),
    )


def lift_splat(v: Variant) -> Job:
    frustum = v.volume()
    coords, size = _coords(v, 1, *frustum)
    depth = torch.rand(coords.shape[:-1], dtype=v.dtype)
    return Job(
        partial(voxops.lift_splat, plan=voxops.splat_plan(coords, size)),
        partial(multiplied_out, pillars_of(coords, size), size=size),
        (depth, v.features(*frustum[1:])[:, None]),
    )


def roipoint_pool3d(v: Variant) -> Job:
    count, side = math.ceil(v.places / 256), math.sqrt(v.places)
    points = torch.rand(v.batch, v.places, 3) * torch.tensor([side, side, 1])
    boxes = torch.rand(v.batch, count, 7) * torch.tensor([side, side, 0, 16, 16, 2, 6])
    return Job(
        lambda rows: voxops.roipoint_pool3d(points, rows, boxes, 64)[0],
        lambda rows: reference.roipoint_pool3d(points, rows, boxes, 64)[0],
        (torch.randn(v.batch, v.places, v.channels, dtype=v.dtype),),
    )


def group_points(v: Variant) -> Job:
    indices = torch.randint(v.places, (v.batch, math.ceil(v.places / 8), 16))
    ours, stock = (partial(function, indices=indices) for function in (voxops.group_points, gather))
    return Job(ours, stock, (v.features(v.places),))


def interpolate_points(v: Variant) -> Job:
    known = math.ceil(v.places / 4)
    indices = torch.randint(known, (v.batch, v.places, 3))
    return Job(
        lambda features, weights: voxops.interpolate_points(features, indices, weights),
        lambda features, weights: blend(features, indices, weights),
        (v.features(known), torch.rand(indices.shape, dtype=v.dtype)),
    )


JOBS = (
    grid_sample3d,
    adaptive_max_pool3d,
    voxel_pool,
    lift_splat,
    roipoint_pool3d,
    group_points,
    interpolate_points,
)
