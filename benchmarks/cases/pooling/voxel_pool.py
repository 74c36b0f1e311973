from functools import partial

import torch
import torch.nn.functional as F

import voxops

from ... import workloads
from ...case import Case, gradients, size_of
from ...entry import Entry
from ...gpu_cases import NEAR_A_COPY, Gpu, Pair, both_ways
from ...jobs import Job, Variant
from ...sensors import Sensors
from ...stock import index_adder, pillars_of, scatter_add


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


def _on_gpu(crowded: bool, gpu: Gpu) -> Pair:
    coords, features, size = workloads.voxel_pool(gpu.sensors)
    if crowded:  # one cell has half the points, whose sum is exact in any order
        coords[:, ::2], features = 0, torch.randint_like(features, -2, 3)
    coords, features = gpu.batched(coords, features)
    kept = int((pillars_of(coords.cpu(), size) < gpu.batch * size[0] * size[1]).sum())
    grid_bytes = gpu.batch * size[0] * size[1] * features[0, 0].nbytes
    read = coords.nbytes + kept * features[0, 0].nbytes, coords.nbytes + grid_bytes
    ours = partial(voxops.voxel_pool, coords, grid_size=size)
    return Pair(ours, index_adder(coords, size), "index_add", [features], [features], *read)


ENTRY = Entry(
    headline={"voxel_pool bevdepth": _forward, "voxel_pool backward bevdepth": _backward},
    jobs={"voxel_pool": _job},
    on_gpu=both_ways("voxel_pool bevdepth", partial(_on_gpu, False), NEAR_A_COPY)
    | both_ways("voxel_pool crowded", partial(_on_gpu, True), NEAR_A_COPY),
)
