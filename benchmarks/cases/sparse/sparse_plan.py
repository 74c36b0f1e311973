from functools import partial
from types import ModuleType

import torch.nn.functional as F
from torch import Tensor

import voxops
from voxops import reference

from ... import workloads
from ...case import Case
from ...clouds import Streets
from ...entry import Entry
from ...gpu_cases import NO_TARGET, Gpu, GpuCase
from ...sensors import Sensors

_WINDOWS: dict[str, dict[str, int]] = {
    "submanifold": {"submanifold": True},
    "strided": {"stride": 2, "padding": 1},
}


def _case(window: str, coords: Tensor, shape: tuple[int, ...]) -> Case:
    def tables(library: ModuleType) -> tuple[Tensor, ...]:
        plan = library.sparse_plan(coords, shape, 3, **_WINDOWS[window])
        return tuple(part for part in (plan.coords, plan.sources, plan.targets) if part is not None)

    return Case(
        partial(tables, voxops), partial(tables, reference), "voxops.reference", coords.nbytes
    )


def _headline(window: str, sensors: Sensors) -> Case:
    return _case(window, *workloads.sites("centerpoint", sensors))


def _on_gpu(window: str, gpu: Gpu) -> Case:
    coords, shape = workloads.sites("centerpoint", gpu.sensors)
    return _case(window, gpu.batched_sites(coords), shape)


def _on_streets(streets: Streets) -> tuple[object, ...]:
    voxels = voxops.voxelize(streets.points[0], *streets.grid, 1, streets.points.shape[1])[1]
    return F.pad(voxels, (1, 0)), (voxels.amax(0) + 1).tolist(), 3, 2, 1


ENTRY = Entry(
    headline={f"sparse_plan {name} centerpoint": partial(_headline, name) for name in _WINDOWS},
    on_streets={"sparse_plan": _on_streets},
    on_gpu={f"sparse_plan {name}": GpuCase(partial(_on_gpu, name), NO_TARGET) for name in _WINDOWS},
)
