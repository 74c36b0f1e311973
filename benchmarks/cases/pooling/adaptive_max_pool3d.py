import math
from functools import partial

import torch
import torch.nn.functional as F

import voxops

from ... import workloads
from ...case import Case, size_of
from ...entry import Entry
from ...gpu_cases import NO_TARGET, Gpu, GpuCase, Pair, Target, both_ways
from ...jobs import Job, Variant
from ...sensors import Sensors

_WORKLOADS = "even", "overlapping", "global"


def _forward(name: str, _sensors: Sensors) -> Case:
    volume, size = workloads.adaptive_max_pool(name)
    return Case(
        partial(voxops.adaptive_max_pool3d, volume, size, True),
        partial(F.adaptive_max_pool3d, volume, size, True),
        "ATen",
        volume.nbytes,
    )


def _backward(name: str, _sensors: Sensors) -> Case:
    volume, size = workloads.adaptive_max_pool(name)
    grad, indices = F.adaptive_max_pool3d(volume, size, True)
    return Case(
        partial(voxops.adaptive_max_pool3d_backward, grad, volume, indices),
        partial(torch.ops.aten.adaptive_max_pool3d_backward, grad, volume, indices),
        "ATen",
        size_of([grad, indices]),
    )


def _job(v: Variant) -> Job:
    size = tuple(math.ceil(side / 3) for side in v.volume())
    ours, stock = (partial(m.adaptive_max_pool3d, output_size=size) for m in (voxops, F))
    return Job(ours, stock, (v.features(*v.volume()),))


def _on_gpu(name: str, dtype: torch.dtype, gpu: Gpu) -> Pair:
    volume, size = workloads.adaptive_max_pool(name)
    inputs = gpu.batched(volume.to(dtype))
    ours, peer = (partial(m.adaptive_max_pool3d, output_size=size) for m in (voxops, F))
    windows = math.prod([*inputs[0].shape[:2], *size])
    read = windows * (dtype.itemsize + torch.int64.itemsize)
    return Pair(ours, peer, "ATen", inputs, inputs, backward_bytes=read)


def _gpu_cases() -> dict[str, GpuCase]:
    cases: dict[str, GpuCase] = {}
    target = Target(ratio=2, of_copy=0.7)
    for name in _WORKLOADS:
        make = partial(_on_gpu, name, torch.float32)
        cases |= both_ways(f"adaptive_max_pool3d {name}", make, target)
    name, make = (
        "adaptive_max_pool3d overlapping, half",
        partial(_on_gpu, "overlapping", torch.half),
    )
    return cases | both_ways(name, make, target, repeatable=NO_TARGET)


ENTRY = Entry(
    headline={
        **{f"adaptive_max_pool3d {name}": partial(_forward, name) for name in _WORKLOADS},
        **{f"adaptive_max_pool3d backward {name}": partial(_backward, name) for name in _WORKLOADS},
    },
    jobs={"adaptive_max_pool3d": _job},
    on_gpu=_gpu_cases(),
)
