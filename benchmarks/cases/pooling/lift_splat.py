from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

import voxops
from voxops import reference

from ... import workloads
from ...case import Case, gradients, size_of
from ...entry import Entry
from ...gpu_cases import Gpu, NamedCases, both_ways
from ...jobs import Job, Variant
from ...sensors import Sensors
from ...stock import GridSize, as_grid, pillars_of, scatter_add


def _multiplied_out(cells: Tensor, depth: Tensor, context: Tensor, size: GridSize) -> Tensor:
    return scatter_add(cells, workloads.product(depth, context).flatten(0, -2), len(depth), size)


def _forward(sensors: Sensors) -> Case:
    depth, context, coords, size = workloads.lift_splat(sensors)
    plan = voxops.splat_plan(coords, size)
    return Case(
        partial(voxops.lift_splat, depth, context, plan),
        partial(_multiplied_out, pillars_of(coords, size), depth, context, size),
        "multiply, scatter_add",
        size_of([depth, context]) + int(plan.cell_ends.max()) * plan.cell_entries.itemsize,
    )


def _by_ranks(sensors: Sensors) -> Case:
    depth, context, coords, size = workloads.lift_splat(sensors)
    plan = voxops.splat_plan(coords, size)
    offsets = F.pad(plan.cell_ends.flatten(), (1, 0))
    points, pixels = plan.cell_entries.view(-1, 2)[: offsets[-1]].T.contiguous()

    def bags() -> Tensor:
        rows = context.movedim(2, -1).flatten(0, -2).contiguous()
        weights = depth.view(-1).index_select(0, points)
        sums = F.embedding_bag(
            pixels, rows, offsets, mode="sum", per_sample_weights=weights, include_last_offset=True
        )
        return as_grid(sums, size)

    return replace(_forward(sensors), peer=bags, peer_name="embedding_bag")


def _training(sensors: Sensors) -> Case:
    depth, context, coords, size = workloads.lift_splat(sensors)
    leaves, cells = (depth.requires_grad_(), context.requires_grad_()), pillars_of(coords, size)

    def fused() -> Tensor:
        return voxops.lift_splat(*leaves, voxops.splat_plan(coords, size))

    grad, _ = gradients(fused(), *leaves)

    def step(forward: Callable[[], Tensor]) -> tuple[Tensor, ...]:
        output = forward()
        return output.detach(), *torch.autograd.grad(output, leaves, grad)

    return Case(
        partial(step, fused),
        partial(step, partial(_multiplied_out, cells, *leaves, size)),
        "multiply, scatter_add",
        size_of([*leaves, coords, grad]),
    )


def _job(v: Variant) -> Job:
    frustum = v.volume()
    coords, size = v.pillars(1, *frustum)
    depth = torch.rand(coords.shape[:-1], dtype=v.dtype)
    return Job(
        partial(voxops.lift_splat, plan=voxops.splat_plan(coords, size)),
        partial(_multiplied_out, pillars_of(coords, size), size=size),
        (depth, v.features(*frustum[1:])[:, None]),
    )


def _on_gpu(gpu: Gpu) -> NamedCases:
    depth, context, coords, size = workloads.lift_splat(gpu.sensors)
    *inputs, coords = gpu.batched(depth, context, coords)

    def peer(depth: Tensor, context: Tensor) -> Tensor:
        return reference.voxel_pool(coords, workloads.product(depth, context), size)

    ours = partial(voxops.lift_splat, plan=voxops.splat_plan(coords, size))
    return both_ways("lift_splat bevdepth", ours, peer, "multiply, add", inputs, inputs)


ENTRY = Entry(
    headline={
        "lift_splat bevdepth": _forward,
        "lift_splat, ranks given bevdepth": _by_ranks,
        "plan, lift_splat and backward bevdepth": _training,
    },
    jobs={"lift_splat": _job},
    on_gpu=_on_gpu,
)
