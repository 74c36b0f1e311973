import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

import voxops
from voxops.compat import mx_driving

from ... import workloads
from ...case import Case, gradients, size_of
from ...entry import Entry
from ...gpu_cases import Gpu, Pair, Target, both_ways
from ...jobs import Job, Variant
from ...sensors import Sensors
from ...stock import GridSize, as_grid, index_adder, pillars_of, scatter_add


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


def _on_gpu(gpu: Gpu) -> Pair:
    depth, context, coords, size = workloads.lift_splat(gpu.sensors)
    *inputs, coords = gpu.batched(depth, context, coords)
    ours, add = (
        partial(voxops.lift_splat, plan=voxops.splat_plan(coords, size)),
        index_adder(coords, size),
    )
    return Pair(
        ours, lambda *both: add(workloads.product(*both)), "multiply, index_add", inputs, inputs
    )


def _bev_pool_v2(gpu: Gpu) -> Pair:
    """With BEVDet's ranks: only of the points in the grid, and sorted by cell."""
    depth, context, coords, size = workloads.lift_splat(gpu.sensors)
    depth, feat, coords = gpu.batched(depth, context.movedim(2, -1).contiguous(), coords)
    shape = gpu.batch, 1, size[1], size[0], feat.shape[-1]
    cells, points = pillars_of(coords.cpu(), size).to(gpu.device).sort(stable=True)
    cells, points = (ranks[cells < math.prod(shape[:-1])] for ranks in (cells, points))
    pixels = torch.arange(feat[..., 0].numel(), device=gpu.device).view(feat.shape[:-1])
    pixels = pixels[:, :, None].expand_as(depth).flatten()[points]
    lengths = cells.unique_consecutive(return_counts=True)[1]
    ranks = points.int(), pixels.int(), cells.int()
    intervals = (lengths.cumsum(0) - lengths).int(), lengths.int()

    def ours(depth: Tensor, feat: Tensor) -> Tensor:
        return mx_driving.bev_pool_v2(depth, feat, *ranks, shape, *intervals)

    def peer(depth: Tensor, feat: Tensor) -> Tensor:
        weights = depth.flatten().index_select(0, points)
        products = weights[:, None] * feat.flatten(0, -2).index_select(0, pixels)
        sums = feat.new_zeros(math.prod(shape[:-1]), shape[-1]).index_add_(0, cells, products)
        return sums.view(shape).movedim(-1, 1).contiguous()

    return Pair(ours, peer, "multiply, index_add", [depth, feat], [depth, feat])


ENTRY = Entry(
    headline={
        "lift_splat bevdepth": _forward,
        "lift_splat, ranks given bevdepth": _by_ranks,
        "plan, lift_splat and backward bevdepth": _training,
    },
    jobs={"lift_splat": _job},
    on_gpu=both_ways("lift_splat bevdepth", _on_gpu, Target(ratio=20))
    | both_ways("bev_pool_v2 bevdepth", _bev_pool_v2, Target(ratio=20)),
)
