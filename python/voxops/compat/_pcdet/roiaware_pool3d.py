"""`roiaware_pool3d_cuda`: points in boxes, and Part-A2's pooling. A box's z is its centre.

The pooling cannot be `voxops.roiaware_pool3d`, as its backward entry gets no points or boxes: only
the `lists` of each cell's points and the `argmax` that the forward entry wrote.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ..._checks import Check
from ..._widening import widened
from ...ops.boxes.points_in_boxes import points_in_boxes, points_in_boxes_mask
from ...ops.voxels.scatter_reduce import scatter_reduce
from .buffers import add, check_buffer, write
from .margins import CPU_MARGIN, GPU_MARGIN, with_margin
from .runs import places_in_runs

_MAX, _MEAN = 0, 1


def points_in_boxes_gpu(boxes: Tensor, points: Tensor, out: Tensor, /) -> None:
    """(B, T, 7) and (B, N, 3) to (B, N): the first box that holds each point, if one does."""
    check = Check("points_in_boxes_gpu")
    first = points_in_boxes(points, with_margin(check, boxes, GPU_MARGIN), origin="center")
    write(check, out=(out, first, first >= 0))


def points_in_boxes_cpu(boxes: Tensor, points: Tensor, out: Tensor, /) -> None:
    """(T, 7) and (N, 3) to (T, N) of 0 or 1."""
    check = Check("points_in_boxes_cpu")
    inside = points_in_boxes_mask(points, with_margin(check, boxes, CPU_MARGIN), origin="center")
    write(check, out=(out, inside.mT))


@torch.no_grad()
def forward(
    boxes: Tensor,
    points: Tensor,
    features: Tensor,
    argmax: Tensor,
    lists: Tensor,
    out: Tensor,
    mode: int,
    /,
) -> None:
    """(R, 7), (N, 3) and (N, C) to (R, X, Y, Z, C). The buffers come zeroed.

    Along the last axis of `lists` are a cell's count, and then as many of its points as fit.
    """
    check = Check("roiaware_pool3d_cuda.forward")
    check.tensors(
        boxes=boxes, points=points, features=features, argmax=argmax, lists=lists, out=out
    )
    check.floats(features=features)
    if features.ndim != 2 or features.shape[:1] != points.shape[:-1]:
        check.bad_shape("features", features, "(N, C), for points of shape (N, 3)")
    larger = with_margin(check, boxes, GPU_MARGIN)
    check_buffer(check, "out", out, (len(boxes), *out.shape[1:4], features.shape[1]), floats=True)
    argmax, lists = _by_cell(check, "out", out, argmax, lists, mode)

    point, box = points_in_boxes_mask(points, larger, origin="center").nonzero().unbind(1)
    cell, order = _cells(points[point], boxes, box, out.shape[1:4]).sort(stable=True)
    slot = places_in_runs(cell) + 1
    fits = slot < lists.shape[1]
    point, cell, slot = point[order][fits], cell[fits], slot[fits]
    used, member_of, counts = cell.unique_consecutive(return_inverse=True, return_counts=True)
    lists[used, 0] = counts.to(lists.dtype)
    lists[cell, slot] = point.to(lists.dtype)

    members = features[point]
    if mode == _MEAN:
        pooled = scatter_reduce(members, member_of, len(used), reduce="mean")
    else:
        members.masked_fill_(members.isnan(), -math.inf)  # neither is ever chosen
        pooled, rows = scatter_reduce(
            members, member_of, len(used), reduce="max", return_indices=True
        )
        none = pooled == -math.inf
        pooled.masked_fill_(none, 0)
        argmax.fill_(-1)[used] = point[rows].masked_fill_(none, -1).to(argmax.dtype)
    out.flatten(0, 3)[used] = pooled.to(out.dtype)


@torch.no_grad()
def backward(
    lists: Tensor, argmax: Tensor, grad: Tensor, grad_features: Tensor, mode: int, /
) -> None:
    check = Check("roiaware_pool3d_cuda.backward")
    check.tensors(lists=lists, argmax=argmax, grad=grad, grad_features=grad_features)
    argmax, lists = _by_cell(check, "grad", grad, argmax, lists, mode)
    count, channels = len(grad_features), grad.shape[4]
    used = lists[:, 0].nonzero()[:, 0]
    grads = grad.flatten(0, 3)[used]
    if mode == _MEAN:
        sizes, members = lists[used, :1], lists[used, 1:]
        filled = torch.arange(members.shape[1], device=grad.device) < sizes
        sums = scatter_reduce((grads / sizes)[filled.nonzero()[:, 0]], members[filled], count)
    else:
        winners = argmax[used].long()
        elements = winners * channels + torch.arange(channels, device=grad.device)
        elements.masked_fill_(winners < 0, -1)
        sums = scatter_reduce(grads.flatten(), elements.flatten(), count * channels)
    add(check, grad_features, sums.view(count, channels))


def _by_cell(
    check: Check, name: str, pooled: Tensor, argmax: Tensor, lists: Tensor, mode: int
) -> tuple[Tensor, Tensor]:
    """Views of `argmax` and `lists` with a row for each cell."""
    if mode not in (_MAX, _MEAN):
        check.fail(ValueError, "mode", "be 0 for the maximum or 1 for the mean", repr(mode))
    if pooled.ndim != 5 or 0 in pooled.shape[1:4]:
        check.bad_shape(name, pooled, "(R, X, Y, Z, C), with a cell or more")
    check_buffer(check, "argmax", argmax, pooled.shape, floats=False)
    slots = max([1, *lists.shape[4:]])  # the first is the count
    check_buffer(check, "lists", lists, (*pooled.shape[:4], slots), floats=False)
    return argmax.flatten(0, 3), lists.flatten(0, 3)


def _cells(points: Tensor, boxes: Tensor, box: Tensor, grid: Sequence[int]) -> Tensor:
    """Each point's cell among all the boxes' cells. The margin belongs to the outer ones."""
    centres, sides, yaws = widened(boxes)[box].split(3, 1)
    x, y, z = (points[:, :3] - centres).unbind(1)
    cos, sin = yaws[:, 0].cos(), yaws[:, 0].sin()
    offsets = torch.stack([x * cos + y * sin, y * cos - x * sin, z], 1) + sides / 2
    steps = box.new_tensor(grid)
    places: Tensor = (
        (offsets / (sides / steps)).nan_to_num(0).clamp(min=0).minimum(steps - 1).long()
    )
    return ((box * grid[0] + places[:, 0]) * grid[1] + places[:, 1]) * grid[2] + places[:, 2]


FUNCTIONS = forward, backward, points_in_boxes_gpu, points_in_boxes_cpu
