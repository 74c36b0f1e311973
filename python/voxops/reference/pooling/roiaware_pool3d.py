import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ..._inputs import per_axis, plain, with_geometry
from ..._widening import widened
from .._common.inside import is_inside, with_cos_sin
from .._common.pairs import in_chunks, xyz_planes
from .._common.segments import count_rows, find_winners, give_to_winners, sum_rows, take_winners

_ALL_POINTS = 2**63 - 1


def roiaware_pool3d(
    points: Tensor,
    features: Tensor,
    boxes: Tensor,
    output_size: int | Sequence[int],
    *,
    reduce: str = "max",
    max_points: int | None = None,
    origin: str = "bottom",
) -> Tensor:
    """See `voxops.roiaware_pool3d`."""
    reduce, limit, origin = plain(
        (reduce, _ALL_POINTS if max_points is None else max_points, origin)
    )
    wide, points, boxes = with_geometry(features, points[:, :3], boxes[:, :7])
    pooling = _Pooling(points, wide, boxes, per_axis(output_size, 3), reduce, limit, origin)
    return pooling.apply(wide).to(features.dtype)


class _Pooling:
    """The linear map from the points' rows to the cells'. For a max, the features choose it."""

    def __init__(
        self,
        points: Tensor,
        features: Tensor,
        boxes: Tensor,
        grid: Sequence[int],
        reduce: str,
        max_points: int,
        origin: str,
    ) -> None:
        self._shape = (boxes.shape[0], *grid, features.shape[1])
        self._points, self._cells = points.shape[0], math.prod(self._shape[:-1])
        point, cell = _locate(points, boxes if self._cells else boxes[:0], grid, origin)
        cell, order = cell.sort(stable=True)
        place = torch.arange(cell.shape[0], device=cell.device) - torch.searchsorted(cell, cell)
        self._point, self._cell = point[order][place < max_points], cell[place < max_points]
        self._winners = None
        if reduce == "max":
            self._winners = find_winners(features[self._point], self._cell, self._cells, "max")

    def apply(self, rows: Tensor) -> Tensor:
        """Unrounded."""
        members = widened(rows).index_select(0, self._point)
        if self._winners is not None:
            return take_winners(members, self._winners).view(self._shape)
        sums = sum_rows(members, self._cell, self._cells)
        return (sums / count_rows(self._cell, self._cells)).view(self._shape)

    def transpose(self, grad_output: Tensor) -> Tensor:
        """Unrounded."""
        grads = widened(grad_output).flatten(0, 3)
        if self._winners is not None:
            members = give_to_winners(grads, self._winners, self._point.shape[0])
        else:
            members = (grads / count_rows(self._cell, self._cells))[self._cell]
        return sum_rows(members, self._point, self._points)


def _locate(
    points: Tensor, boxes: Tensor, grid: Sequence[int], origin: str
) -> tuple[Tensor, Tensor]:
    """For each point inside each box: the point, and its cell among all the boxes' cells."""
    xyz, boxes = xyz_planes(points[None]), with_cos_sin(boxes)
    numbers = torch.arange(len(boxes), device=boxes.device)[:, None]
    pairs = []
    for own in in_chunks(numbers, points):
        box, point = is_inside(xyz, boxes[None, own[:, 0]], origin)[0].nonzero().unbind(1)
        pairs.append(torch.stack([own[box, 0], point]))
    cell, point = torch.cat(pairs, 1)
    *centre, length, width, height, cos, sin = boxes[cell].unbind(1)
    dx, dy, dz = (axis[0, point] - middle for axis, middle in zip(xyz, centre, strict=True))
    offsets = (
        dx * cos + dy * sin + length / 2,
        dy * cos - dx * sin + width / 2,
        dz if origin == "bottom" else dz + height / 2,
    )
    for offset, side, steps in zip(offsets, (length, width, height), grid, strict=True):
        # On CUDA, dividing by a number would multiply by its reciprocal.
        place = offset / (side / torch.full_like(side, steps))
        cell = cell * steps + place.nan_to_num(0).clamp(0, steps).long().clamp(max=steps - 1)
    return point, cell
