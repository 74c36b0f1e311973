from functools import partial

import torch
from torch import Tensor

import voxops

from ... import workloads
from ...case import Case
from ...entry import Entry
from ...gpu_cases import NO_TARGET, Gpu, GpuCase
from ...sensors import Sensors


def _case(coords: Tensor) -> Case:
    peer = partial(torch.unique, coords, dim=0, return_inverse=True, return_counts=True)

    def exact() -> tuple[Tensor, ...]:
        return tuple(part.long() for part in peer())

    return Case(partial(voxops.unique_voxels, coords), peer, "torch.unique", coords.nbytes, exact)


def _headline(name: str, sensors: Sensors) -> Case:
    return _case(workloads.cells(name, sensors)[0])


def _on_gpu(gpu: Gpu) -> Case:
    return _case(gpu.batched_sites(workloads.cells("pillars", gpu.sensors)[0]))


ENTRY = Entry(
    headline={
        f"unique_voxels {name}": partial(_headline, name) for name in ("pillars", "centerpoint")
    },
    on_cloud={"unique_voxels": lambda c: (voxops.voxel_coords(c.points[0], *c.grid),)},
    on_streets={"unique_voxels": lambda s: (voxops.voxel_coords(s.points[0], *s.grid),)},
    on_gpu={"unique_voxels": GpuCase(_on_gpu, NO_TARGET)},
)
