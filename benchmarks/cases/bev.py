"""From cameras to a bird's-eye grid."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

import voxops
from voxops import reference

from .. import workloads
from ..case import Case, Cases, gradients, size_of
from ..sensors import Sensors

_GridSize = tuple[int, int, int]


def pillars_of(coords: Tensor, size: _GridSize) -> Tensor:
    """Each point's pillar, counted through the batch; those outside the grid share one more."""
    batches, (width, height, _) = len(coords), size
    coords = coords.view(batches, -1, 3)
    inside = ((coords >= 0) & (coords < torch.tensor(size))).all(-1)
    rows = torch.arange(batches)[:, None] * height + coords[..., 1]
    return torch.where(inside, rows * width + coords[..., 0], batches * height * width).flatten()


def _as_grid(sums: Tensor, size: _GridSize) -> Tensor:
    return sums.view(-1, size[1], size[0], sums.shape[1]).movedim(-1, 1)


def scatter_add(cells: Tensor, rows: Tensor, batches: int, size: _GridSize) -> Tensor:
    sums = rows.new_zeros(batches * size[0] * size[1] + 1, rows.shape[1])
    return _as_grid(sums.scatter_add_(0, cells[:, None].expand_as(rows), rows)[:-1], size)


def multiplied_out(cells: Tensor, depth: Tensor, context: Tensor, size: _GridSize) -> Tensor:
    return scatter_add(cells, workloads.product(depth, context).flatten(0, -2), len(depth), size)


def voxel_pool(sensors: Sensors) -> Case:
    coords, features, size = workloads.voxel_pool(sensors)
    cells = pillars_of(coords, size)
    kept = int((cells != size[0] * size[1]).sum()) * features[0, 0].nbytes
    return Case(
        partial(voxops.voxel_pool, coords, features, size),
        partial(scatter_add, cells, features[0], 1, size),
        "scatter_add",
        coords.nbytes + kept,
    )


def voxel_pool_backward(sensors: Sensors) -> Case:
    coords, features, size = workloads.voxel_pool(sensors)
    grad, ours = gradients(voxops.voxel_pool(coords, features.requires_grad_(), size), features)
    cells, rows = pillars_of(coords, size), F.pad(grad.movedim(1, -1).flatten(0, 2), (0, 0, 0, 1))
    return Case(
        ours, lambda: rows.index_select(0, cells)[None], "index_select", size_of([coords, grad])
    )


def splat_plan(sensors: Sensors) -> Case:
    _, _, coords, size = workloads.lift_splat(sensors)
    ours, peer = (partial(module.splat_plan, coords, size) for module in (voxops, reference))
    return Case(ours, peer, "voxops.reference", coords.nbytes)


def lift_splat(sensors: Sensors) -> Case:
    depth, context, coords, size = workloads.lift_splat(sensors)
    plan = voxops.splat_plan(coords, size)
    return Case(
        partial(voxops.lift_splat, depth, context, plan),
        partial(multiplied_out, pillars_of(coords, size), depth, context, size),
        "multiply, scatter_add",
        size_of([depth, context]) + int(plan.cell_ends.max()) * plan.cell_entries.itemsize,
    )


def lift_splat_by_ranks(sensors: Sensors) -> Case:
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
        return _as_grid(sums, size)

    return replace(lift_splat(sensors), peer=bags, peer_name="embedding_bag")


def lift_splat_training(sensors: Sensors) -> Case:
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
        partial(step, partial(multiplied_out, cells, *leaves, size)),
        "multiply, scatter_add",
        size_of([*leaves, coords, grad]),
    )


def cases(sensors: Sensors) -> Cases:
    makers = {
        "voxel_pool": voxel_pool,
        "voxel_pool backward": voxel_pool_backward,
        "splat_plan": splat_plan,
        "lift_splat": lift_splat,
        "lift_splat, ranks given": lift_splat_by_ranks,
        "plan, lift_splat and backward": lift_splat_training,
    }
    return {f"{name} bevdepth": partial(make, sensors) for name, make in makers.items()}
