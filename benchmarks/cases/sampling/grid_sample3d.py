from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

import voxops
from voxops._selftest.comparison import channels_last

from ... import workloads
from ...case import Case, gradients, size_of
from ...entry import Entry
from ...gpu_cases import Gpu, GpuCase, Pair, Target, both_ways
from ...jobs import Job, Variant
from ...sensors import Sensors

_WORKLOADS = "occupancy", "scattered", "registration", "sparsebev"
_MODES = {
    f"{mode}, {padding}": Variant(mode=mode, padding=padding)
    for mode in ("nearest", "bilinear", "bicubic")
    for padding in ("zeros", "border", "reflection")
}


def _sampled_bytes(volume: Tensor, grid: Tensor) -> int:
    """The size of the voxels that have a weight in some sample."""
    probe = torch.zeros_like(volume[:, :1]).requires_grad_()
    (weight,) = torch.autograd.grad(
        voxops.grid_sample3d(probe, grid, align_corners=True).sum(), probe
    )
    return int(weight.count_nonzero()) * volume.shape[1] * volume.itemsize


def _forward(name: str, _sensors: Sensors) -> Case:
    volume, grid = workloads.grid_sample(name)
    return Case(
        partial(voxops.grid_sample3d, volume, grid, align_corners=True),
        partial(F.grid_sample, volume, grid, align_corners=True),
        "F.grid_sample",
        _sampled_bytes(volume, grid) + grid.nbytes,
    )


def _backward(name: str, _sensors: Sensors) -> Case:
    volume, grid = (t.requires_grad_() for t in workloads.grid_sample(name))
    grad, ours = gradients(voxops.grid_sample3d(volume, grid, align_corners=True), volume, grid)
    _, peer = gradients(F.grid_sample(volume, grid, align_corners=True), volume, grid)
    return Case(ours, peer, "ATen", _sampled_bytes(volume, grid.detach()) + size_of([grid, grad]))


def _job(v: Variant) -> Job:
    volume = v.features(*v.volume())
    motion = torch.eye(3, 4) + 0.03 * torch.randn(v.batch, 3, 4)
    grid = F.affine_grid(motion, list(volume.shape), align_corners=False).to(v.dtype)
    options = v.mode, v.padding
    return Job(
        lambda *inputs: voxops.grid_sample3d(inputs[0], inputs[1], *options),
        lambda *inputs: F.grid_sample(inputs[0], inputs[1], *options, align_corners=False),
        (volume, grid),
    )


def _on_gpu(name: str, change: Callable[[Tensor], Tensor], gpu: Gpu) -> Pair:
    volume, grid = gpu.batched(*workloads.grid_sample(name))
    inputs = [change(volume), grid]
    ours, peer = (partial(f, align_corners=True) for f in (voxops.grid_sample3d, F.grid_sample))
    return Pair(ours, peer, "ATen", inputs, inputs)


def _gpu_cases() -> dict[str, GpuCase]:
    """Occupancy's and registration's grids are smooth, and the others rough."""
    cases: dict[str, GpuCase] = {}
    no_slower = Target(ratio=1)
    forward = Target(ratio=1, mean=("grid_sample3d", 1.5))
    backward = Target(ratio=1, mean=("grid_sample3d backward", 3))
    for name in _WORKLOADS:
        make = partial(_on_gpu, name, Tensor.contiguous)
        cases |= both_ways(f"grid_sample3d {name}", make, forward, backward, repeatable=no_slower)
    for label, make in {
        "scattered, one channel": partial(_on_gpu, "scattered", lambda v: v[:, :1].contiguous()),
        "occupancy, channels last": partial(_on_gpu, "occupancy", channels_last),
    }.items():
        cases |= both_ways(f"grid_sample3d {label}", make, no_slower)
    return cases


ENTRY = Entry(
    headline={
        **{f"grid_sample3d {name}": partial(_forward, name) for name in _WORKLOADS},
        **{f"grid_sample3d backward {name}": partial(_backward, name) for name in _WORKLOADS},
    },
    jobs={"grid_sample3d": _job},
    variants={"grid_sample3d": _MODES},
    on_gpu=_gpu_cases(),
)
