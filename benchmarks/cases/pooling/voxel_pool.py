from functools import partial

import torch
import torch.nn.functional as F

import voxops
from voxops import reference

from ... import workloads
from ...case import Case, gradients, size_of
from ...entry import Entry
from ...gpu_cases import Gpu, NamedCases, both_ways
from ...jobs import Job, Variant
from ...sensors import Sensors
from ...stock import pillars_of, scatter_add


def _forward(sensors: Sensors) -> Case:
    coords, features, size = workloads.voxel_pool(sensors)
    cells = pillars_of(coords, size)
    kept = int((cells != size[0] * size[1]).sum()) * features[0, 0].nbytes
    return Case(
        partial(voxops.voxel_pool, coords, features, size),
        partial(scatter_add, cells, features[0], 1, size),
        "scatter_add",
        coords.nbytes + kept,
    )


def _backward(sensors: Sensors) -> Case:
    coords, features, size = workloads.voxel_pool(sensors)
    grad, ours = gradients(voxops.voxel_pool(coords, features.requires_grad_(), size), features)
    cells, rows = pillars_of(coords, size), F.pad(grad.movedim(1, -1).flatten(0, 2), (0, 0, 0, 1))
    return Case(
        ours, lambda: rows.index_select(0, cells)[None], "index_select", size_of([coords, grad])
    )


def _job(v: Variant) -> Job:
    coords, size = v.pillars(v.elements)
    cells = pillars_of(coords, size)
    return Job(
        lambda rows: voxops.voxel_pool(coords, rows, size),
        lambda rows: scatter_add(cells, rows.flatten(0, 1), v.batch, size),
        (torch.randn(v.batch, v.elements, v.channels, dtype=v.dtype),),
    )


def _on_gpu(gpu: Gpu) -> NamedCases:
    coords, features, size = workloads.voxel_pool(gpu.sensors)
    inputs = gpu.batched(coords, features)
    ours, peer = (partial(m.voxel_pool, grid_size=size) for m in (voxops, reference))
    return both_ways("voxel_pool bevdepth", ours, peer, "reference", inputs, inputs[1:])


ENTRY = Entry(
    headline={"voxel_pool bevdepth": _forward, "voxel_pool backward bevdepth": _backward},
    jobs={"voxel_pool": _job},
    on_gpu=_on_gpu,
)
