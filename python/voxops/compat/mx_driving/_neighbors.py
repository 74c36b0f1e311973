"""Searches for neighbours."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor

from ..._checks import INDEX_TYPES, Check
from ..._widening import widened
from ...ops.points.ball_query import ball_query
from .._common.casts import as_int, as_number
from ._blocks import blocks

# For each block of queries: where its points and its queries start, then its indices and counts.
_Found = Iterator[tuple[int, int, Tensor, Tensor]]


@torch.no_grad()
def radius(
    x: Tensor, y: Tensor, ptr_x: Tensor, ptr_y: Tensor, r: float, max_num_neighbors: int
) -> Tensor:
    """(2, E) int32: each row of `y`, above the first rows of `x` in its sample nearer than `r`.

    `ptr_x` and `ptr_y` are (B + 1,), the rows at which the samples start and end.
    """
    check = Check("radius")
    check.tensors(x=x, y=y)
    check.floats(x=x, y=y)
    if x.ndim != 2:
        check.bad_shape("x", x, "(N, D)")
    if y.ndim != 2 or y.shape[1] != x.shape[1]:
        check.bad_shape("y", y, "(M, D)", D=x.shape[1])
    x_ends, y_ends = (
        _offsets(check, "ptr_x", ptr_x, len(x)),
        _offsets(check, "ptr_y", ptr_y, len(y)),
    )
    check.shape("ptr_y", ptr_y, ptr_x.shape)
    if not (r := check.number("r", as_number(r))) >= 0:
        check.fail(ValueError, "r", "be at least 0", r)
    longest = max((end - start for start, end in pairwise(x_ends)), default=0)
    limit = min(check.size("max_num_neighbors", as_int(max_num_neighbors)), longest)

    edges = [torch.empty(2, 0, dtype=torch.int32, device=x.device)]
    if r > 0 and limit > 0:
        search = _search_by_kernel if x.shape[1] <= 3 else _search_all_pairs
        for first_x, first_y, indices, counts in search(x, y, x_ends, y_ends, r, limit):
            found = torch.arange(limit, device=x.device) < counts[:, None]
            rows, slots = found.nonzero().unbind(1)
            edges.append(torch.stack([rows + first_y, indices[rows, slots] + first_x]).int())
    return torch.cat(edges, 1)


def _offsets(check: Check, name: str, ptr: Tensor, rows: int) -> list[int]:
    check.tensors(**{name: ptr})
    check.dtype(name, ptr, INDEX_TYPES)
    if ptr.ndim != 1 or len(ptr) == 0:
        check.bad_shape(name, ptr, "(B + 1,)")
    ends: list[int] = ptr.tolist()
    for before, after in pairwise([0, *ends, rows]):
        if after < before:
            check.fail(ValueError, name, f"rise within [0, {rows}]", f"{before}, then {after}")
    return ends


def _search_by_kernel(
    x: Tensor, y: Tensor, x_ends: list[int], y_ends: list[int], r: float, limit: int
) -> _Found:
    x, y = (F.pad(points, (0, 3 - points.shape[1])) for points in (x, y))
    x_bounds, y_bounds = torch.tensor(x_ends, device="cpu"), torch.tensor(y_ends, device="cpu")
    for block in blocks(y_ends[-1] - y_ends[0], limit):
        start, stop = y_ends[0] + block.start, y_ends[0] + block.stop
        # The samples that the block touches.
        first, last = bisect_right(y_ends, start) - 1, bisect_left(y_ends, stop)
        lengths = x_bounds[first : last + 1].diff()
        queries = y_bounds[first : last + 1].clamp(start, stop).diff()
        points = x[x_ends[first] : x_ends[last]]
        found = ball_query(points, y[start:stop], r, limit, lengths=lengths, center_lengths=queries)
        yield x_ends[first], start, *found


def _search_all_pairs(
    x: Tensor, y: Tensor, x_ends: list[int], y_ends: list[int], r: float, limit: int
) -> _Found:
    for (x_start, x_end), (y_start, y_end) in zip(pairwise(x_ends), pairwise(y_ends), strict=True):
        points, queries = widened(x[x_start:x_end]), widened(y[y_start:y_end])
        for block in blocks(len(queries), max(points.numel(), limit)):
            hits = (queries[block, None] - points).square().sum(-1) < r * r
            yield x_start, y_start + block.start, *_first_hits(hits, limit)


@torch.no_grad()
def cylinder_query(
    radius: float, hmin: float, hmax: float, nsample: int, new_xyz: Tensor, xyz: Tensor, rot: Tensor
) -> Tensor:
    """(B, M, nsample) int32: the first points in each cylinder, whose axis is `rot`'s first column.

    Spare slots repeat the first hit, and an empty cylinder gives zeros.
    """
    check = Check("cylinder_query")
    check.tensors(new_xyz=new_xyz, xyz=xyz, rot=rot)
    check.floats(new_xyz=new_xyz, xyz=xyz, rot=rot)
    check.cloud(xyz)
    check.beside_points("new_xyz", new_xyz, xyz, 3)
    batches, centers, _ = new_xyz.shape
    if rot.shape not in ((batches, centers, 9), (batches, centers, 3, 3)):
        check.bad_shape("rot", rot, "(B, M, 3, 3) or (B, M, 9)", B=batches, M=centers)
    limit = check.size("nsample", as_int(nsample))
    xyz, rot = widened(xyz), rot.reshape(batches, centers, 3, 3)
    result = xyz.new_empty(batches, centers, limit, dtype=torch.int32)
    for block in blocks(centers, max(xyz.numel(), batches * limit)):
        dx, dy, dz = (xyz[:, None, :, axis] - new_xyz[:, block, axis, None] for axis in range(3))
        # Not as a matrix product, which autocast and TF32 would round.
        along, u, v = (
            dx * column[..., 0:1] + dy * column[..., 1:2] + dz * column[..., 2:3]
            for column in rot[:, block].unbind(-1)
        )
        hits = (hmin < along) & (along < hmax) & (u * u + v * v < radius * radius)
        result[:, block] = _first_hits(hits, limit)[0]
    return result


def _first_hits(hits: Tensor, limit: int) -> tuple[Tensor, Tensor]:
    """The first places that are set along the last axis, and their number, as `ball_query`'s."""
    slots = torch.arange(1, limit + 1, dtype=torch.int32, device=hits.device)
    wanted = slots.expand(*hits.shape[:-1], limit).contiguous()
    places = torch.searchsorted(hits.cumsum(-1, dtype=torch.int32), wanted)
    found = places < hits.shape[-1]
    return places.where(found, (places * found)[..., :1]), found.sum(-1)
