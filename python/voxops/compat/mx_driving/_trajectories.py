"""Headings along planned paths, and places along lanes."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..._checks import Check
from ..._widening import widened
from ._blocks import blocks

_LEAST_STEP = 0.1
_LEAST_LENGTH = 1e-5


@torch.no_grad()
def cal_anchors_heading(anchors: Tensor, origin_pos: Tensor | None = None) -> Tensor:
    """(B, A, T, 2) to (B, A, T): the direction of each step, the first from `origin_pos`, (B, 2).

    A step that gains no more than 0.1 in both x and y keeps the last heading, at first 0.
    """
    check = Check("cal_anchors_heading")
    check.tensors(anchors=anchors)
    if anchors.ndim != 4 or anchors.shape[3] != 2:
        check.bad_shape("anchors", anchors, "(B, A, T, 2)")
    origin = anchors.new_zeros(len(anchors), 2) if origin_pos is None else origin_pos
    check.tensors(anchors=anchors, origin_pos=origin)
    check.shape("origin_pos", origin, (len(anchors), 2))
    steps = anchors.diff(dim=2, prepend=origin[:, None, None].expand(-1, anchors.shape[1], 1, 2))
    headings = F.pad(torch.atan2(steps[..., 1], steps[..., 0]), (1, 0))
    times = torch.arange(1, anchors.shape[2] + 1, device=anchors.device)
    last_move = (times * (steps > _LEAST_STEP).any(-1)).cummax(-1).values
    return headings.gather(-1, last_move)


@torch.no_grad()
def cartesian_to_frenet(pt: Tensor, poly_line: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The start and end of each point's segment, and (arc length, offset to the left) along it.

    `pt` is (..., P, 2), as each result is, and `poly_line` (..., V, 2). The segment leaves the
    nearest vertex, unless that is the last or the point projects onto the segment before it.
    """
    check = Check("cartesian_to_frenet")
    check.tensors(pt=pt, poly_line=poly_line)
    check.floats(pt=pt, poly_line=poly_line)
    if pt.ndim < 2 or pt.shape[-1] != 2:
        check.bad_shape("pt", pt, "(..., P, 2)")
    vertices = poly_line.shape[-2] if poly_line.ndim > 1 else 0
    if vertices < 2 or poly_line.shape != (*pt.shape[:-2], vertices, 2):
        check.bad_shape("poly_line", poly_line, f"{tuple(pt.shape[:-2])} + (2 or more, 2)")
    points, line = widened(pt), widened(poly_line)

    def vertex(index: Tensor) -> Tensor:
        return line.take_along_dim(index[..., None], -2)

    nearest = pt.new_empty(pt.shape[:-1], dtype=torch.int64)
    for block in blocks(pt.shape[-2], line.numel()):
        offsets = points[..., block, None, :] - line[..., None, :, :]
        nearest[..., block] = offsets.square().sum(-1).argmin(-1)
    back = vertex((nearest - 1).clamp(min=0)) - vertex(nearest)
    is_behind = ((points - vertex(nearest)) * back).sum(-1) > 0
    segment = (nearest - is_behind.long()).clamp(max=vertices - 2)

    start, end = vertex(segment), vertex(segment + 1)
    lengths = torch.linalg.vector_norm(line.diff(dim=-2), dim=-1)
    length = lengths.gather(-1, segment).clamp(min=_LEAST_LENGTH)
    (x, y), (dx, dy) = (points - start).unbind(-1), (end - start).unbind(-1)
    along = F.pad(lengths.cumsum(-1), (1, 0)).gather(-1, segment) + (x * dx + y * dy) / length
    place = torch.stack([along, (y * dx - x * dy) / length], -1)
    return start.to(poly_line.dtype), end.to(poly_line.dtype), place.to(pt.dtype)
