"""Sampling and max pooling."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

import voxops

from .. import workloads
from ..case import Case, Cases, gradients, size_of
from ..sensors import Sensors


def _sampled_bytes(volume: Tensor, grid: Tensor) -> int:
    """The size of the voxels that have a weight in some sample."""
    probe = torch.zeros_like(volume[:, :1]).requires_grad_()
    (weight,) = torch.autograd.grad(
        voxops.grid_sample3d(probe, grid, align_corners=True).sum(), probe
    )
    return int(weight.count_nonzero()) * volume.shape[1] * volume.itemsize


def grid_sample(name: str) -> Case:
    volume, grid = workloads.grid_sample(name)
    return Case(
        partial(voxops.grid_sample3d, volume, grid, align_corners=True),
        partial(F.grid_sample, volume, grid, align_corners=True),
        "F.grid_sample",
        _sampled_bytes(volume, grid) + grid.nbytes,
    )


def grid_sample_backward(name: str) -> Case:
    volume, grid = (t.requires_grad_() for t in workloads.grid_sample(name))
    grad, ours = gradients(voxops.grid_sample3d(volume, grid, align_corners=True), volume, grid)
    _, peer = gradients(F.grid_sample(volume, grid, align_corners=True), volume, grid)
    return Case(ours, peer, "ATen", _sampled_bytes(volume, grid.detach()) + size_of([grid, grad]))


def max_pool(name: str) -> Case:
    volume, size = workloads.adaptive_max_pool(name)
    return Case(
        partial(voxops.adaptive_max_pool3d, volume, size, True),
        partial(F.adaptive_max_pool3d, volume, size, True),
        "ATen",
        volume.nbytes,
    )


def max_pool_backward(name: str) -> Case:
    volume, size = workloads.adaptive_max_pool(name)
    grad, indices = F.adaptive_max_pool3d(volume, size, True)
    return Case(
        partial(voxops.adaptive_max_pool3d_backward, grad, volume, indices),
        partial(torch.ops.aten.adaptive_max_pool3d_backward, grad, volume, indices),
        "ATen",
        size_of([grad, indices]),
    )


def cases(_: Sensors) -> Cases:
    sampling = ("occupancy", "scattered", "registration", "sparsebev")
    pooling = ("even", "overlapping", "global")
    return {
        **{f"grid_sample3d {n}": partial(grid_sample, n) for n in sampling},
        **{f"grid_sample3d backward {n}": partial(grid_sample_backward, n) for n in sampling},
        **{f"adaptive_max_pool3d {n}": partial(max_pool, n) for n in pooling},
        **{f"adaptive_max_pool3d backward {n}": partial(max_pool_backward, n) for n in pooling},
    }
