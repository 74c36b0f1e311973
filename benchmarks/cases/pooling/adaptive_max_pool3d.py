import math
from functools import partial

import torch
import torch.nn.functional as F

import voxops

from ... import workloads
from ...case import Case, size_of
from ...entry import Entry
from ...gpu_cases import Gpu, NamedCases, both_ways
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


def _on_gpu(gpu: Gpu) -> NamedCases:
    for name in _WORKLOADS:
        volume, size = workloads.adaptive_max_pool(name)
        inputs = gpu.batched(volume)
        ours, peer = (partial(m.adaptive_max_pool3d, output_size=size) for m in (voxops, F))
        yield from both_ways(f"adaptive_max_pool3d {name}", ours, peer, "ATen", inputs, inputs)


ENTRY = Entry(
    headline={
        **{f"adaptive_max_pool3d {name}": partial(_forward, name) for name in _WORKLOADS},
        **{f"adaptive_max_pool3d backward {name}": partial(_backward, name) for name in _WORKLOADS},
    },
    jobs={"adaptive_max_pool3d": _job},
    on_gpu=_on_gpu,
)
