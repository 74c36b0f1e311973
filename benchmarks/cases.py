"""What is timed. Each function builds one case; `all_cases` names them."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

import voxops
from voxops import reference

from . import workloads
from .case import Case, size_of
from .sensors import Sensors


def _gradients(output: Tensor, *inputs: Tensor) -> tuple[Tensor, Callable[[], tuple[Tensor, ...]]]:
    """A seeded gradient for `output`, and the call that takes it back to `inputs`."""
    grad = torch.empty_like(output).normal_(generator=torch.Generator().manual_seed(1))
    return grad, partial(torch.autograd.grad, output, inputs, grad, retain_graph=True)


def _sampled_bytes(volume: Tensor, grid: Tensor) -> int:
    """The size of the voxels that have a weight in some sample."""
    probe = torch.zeros_like(volume[:, :1]).requires_grad_()
    (weight,) = torch.autograd.grad(
        voxops.grid_sample3d(probe, grid, align_corners=True).sum(), probe
    )
    return int(weight.count_nonzero()) * volume.shape[1] * volume.itemsize


def grid_sample(name: str) -> Case:
    volume, grid = workloads.grid_sample(name)
    return Case(
        partial(voxops.grid_sample3d, volume, grid, align_corners=True),
        partial(F.grid_sample, volume, grid, align_corners=True),
        "F.grid_sample",
        _sampled_bytes(volume, grid) + grid.nbytes,
    )


def grid_sample_backward(name: str) -> Case:
    volume, grid = (t.requires_grad_() for t in workloads.grid_sample(name))
    grad, ours = _gradients(voxops.grid_sample3d(volume, grid, align_corners=True), volume, grid)
    _, peer = _gradients(F.grid_sample(volume, grid, align_corners=True), volume, grid)
    return Case(ours, peer, "ATen", _sampled_bytes(volume, grid.detach()) + size_of([grid, grad]))


def max_pool(name: str) -> Case:
    volume, size = workloads.adaptive_max_pool(name)
    return Case(
        partial(voxops.adaptive_max_pool3d, volume, size, True),
        partial(F.adaptive_max_pool3d, volume, size, True),
        "ATen",
        volume.nbytes,
    )


def max_pool_backward(name: str) -> Case:
    volume, size = workloads.adaptive_max_pool(name)
    grad, indices = F.adaptive_max_pool3d(volume, size, True)
    return Case(
        partial(voxops.adaptive_max_pool3d_backward, grad, volume, indices),
        partial(torch.ops.aten.adaptive_max_pool3d_backward, grad, volume, indices),
        "ATen",
        size_of([grad, indices]),
    )


def _cells(coords: Tensor, grid_size: tuple[int, int, int]) -> Tensor:
    """Each point's pillar; those outside the grid share one more."""
    inside = ((coords[0] >= 0) & (coords[0] < torch.tensor(grid_size))).all(-1)
    pillar = coords[0, :, 1].long() * grid_size[0] + coords[0, :, 0]
    return torch.where(inside, pillar, grid_size[0] * grid_size[1])


def voxel_pool(sensors: Sensors) -> Case:
    coords, features, size = workloads.voxel_pool(sensors)
    cells, spare, channels = _cells(coords, size), size[0] * size[1], features.shape[2]

    def scatter_add() -> Tensor:
        sums = features.new_zeros(spare + 1, channels)
        sums.scatter_add_(0, cells[:, None].expand(-1, channels), features[0])
        return sums[:spare].view(1, size[1], size[0], channels).movedim(-1, 1)

    kept = int((cells != spare).sum()) * features[0, 0].nbytes
    return Case(
        partial(voxops.voxel_pool, coords, features, size),
        scatter_add,
        "scatter_add",
        coords.nbytes + kept,
    )


def voxel_pool_backward(sensors: Sensors) -> Case:
    coords, features, size = workloads.voxel_pool(sensors)
    grad, ours = _gradients(voxops.voxel_pool(coords, features.requires_grad_(), size), features)
    cells, rows = _cells(coords, size), F.pad(grad.movedim(1, -1).flatten(0, 2), (0, 0, 0, 1))
    return Case(
        ours, lambda: rows.index_select(0, cells)[None], "index_select", size_of([coords, grad])
    )


def roipoint_pool(name: str, sensors: Sensors) -> Case:
    points, features, boxes, samples = workloads.roipoint_pool(name, sensors)
    numbers = torch.arange(points.shape[1]).float().expand(len(points), -1)[..., None]
    pooled, _ = voxops.roipoint_pool3d(points, numbers, boxes, samples)
    distinct = sum(len(element[..., 3].unique()) for element in pooled)
    return Case(
        partial(voxops.roipoint_pool3d, points, features, boxes, samples),
        partial(reference.roipoint_pool3d, points, features, boxes, samples),
        "voxops.reference",
        size_of([points, boxes]) + distinct * features[0, 0].nbytes,
    )


def roipoint_pool_backward(name: str, sensors: Sensors) -> Case:
    points, features, boxes, samples = workloads.roipoint_pool(name, sensors)
    inputs = points.requires_grad_(), features.requires_grad_()
    grad, ours = _gradients(voxops.roipoint_pool3d(*inputs, boxes, samples)[0], *inputs)
    _, peer = _gradients(reference.roipoint_pool3d(*inputs, boxes, samples)[0], *inputs)
    return Case(ours, peer, "voxops.reference", grad.nbytes)


def all_cases(sensors: Sensors) -> dict[str, Callable[[], Case]]:
    sampling = ("occupancy", "scattered", "registration", "sparsebev")
    pooling = ("even", "overlapping", "global")
    rois = ("pointrcnn", "sweeps")
    return {
        **{f"grid_sample3d {n}": partial(grid_sample, n) for n in sampling},
        **{f"grid_sample3d backward {n}": partial(grid_sample_backward, n) for n in sampling},
        **{f"adaptive_max_pool3d {n}": partial(max_pool, n) for n in pooling},
        **{f"adaptive_max_pool3d backward {n}": partial(max_pool_backward, n) for n in pooling},
        "voxel_pool bevdepth": partial(voxel_pool, sensors),
        "voxel_pool backward bevdepth": partial(voxel_pool_backward, sensors),
        **{f"roipoint_pool3d {n}": partial(roipoint_pool, n, sensors) for n in rois},
        **{
            f"roipoint_pool3d backward {n}": partial(roipoint_pool_backward, n, sensors)
            for n in rois
        },
    }
