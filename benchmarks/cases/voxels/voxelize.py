from functools import partial

from ... import gpu_cases, workloads
from ...case import Case, beside_reference
from ...entry import Entry
from ...gpu_cases import NO_TARGET, Gpu
from ...sensors import Sensors


def _voxelize(name: str, sensors: Sensors) -> Case:
    return beside_reference("voxelize", *workloads.voxelize(name, sensors))


def _voxel_coords(sensors: Sensors) -> Case:
    return beside_reference("voxel_coords", *workloads.voxelize("voxels", sensors)[:3])


def _on_gpu(gpu: Gpu) -> tuple[object, ...]:
    return workloads.voxelize("pillars", gpu.sensors)


ENTRY = Entry(
    headline={
        **{f"voxelize {name}": partial(_voxelize, name) for name in ("pillars", "voxels")},
        "voxel_coords voxels": _voxel_coords,
    },
    on_cloud={
        "voxelize": lambda c: (c.points[0], *c.grid, 5, c.points.shape[1]),
        "voxel_coords": lambda c: (c.points, *c.grid),
    },
    on_streets={
        "voxelize": lambda s: (s.points[0], *s.grid, 10, 16_000 * s.copies),
        "voxel_coords": lambda s: (s.points, *s.grid),
    },
    on_gpu=gpu_cases.beside_reference("voxelize", _on_gpu, NO_TARGET),
)
