"""PV-RCNN++'s four entries of `pointnet2_stack_cuda`.

Two write lists whose length the caller guesses. They report the true one, and the caller tries
again if that did not fit. Their buffers come zeroed.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from ..._checks import INDEX_TYPES, Check
from ...ops.points.knn import knn
from ...ops.voxels.scatter_reduce import scatter_reduce
from .._common.stacks import Stack
from .buffers import add, check_buffer, write
from .neighbours import PAIRS_AT_ONCE, neighbours
from .runs import places_in_groups

_BALL = 1  # any other kind is a cube
_SUM, _FIRST = 0, 1
_LONGEST_LIST = 1000  # trained models have never seen a point beyond it


@torch.no_grad()
def query_stacked_local_neighbor_idxs_wrapper_stack(
    xyz: Tensor,
    xyz_batch_cnt: Tensor,
    new_xyz: Tensor,
    new_xyz_batch_cnt: Tensor,
    lists: Tensor,
    start_len: Tensor,
    total: Tensor,
    average_length: int,
    radius: float,
    S: int,
    kind: int,
    /,
) -> None:
    """Each centre's first neighbours, at most S if S > 0. `start_len` says where in `lists`."""
    check = Check("query_stacked_local_neighbor_idxs_wrapper_stack")
    check.tensors(xyz=xyz, new_xyz=new_xyz, lists=lists, start_len=start_len, total=total)
    points, centers = Stack("xyz", xyz, xyz_batch_cnt), Stack("new_xyz", new_xyz, new_xyz_batch_cnt)
    batches = neighbours(
        check, points, centers, radius, kind == _BALL, min(_limit(S), _LONGEST_LIST)
    )
    check_buffer(check, "lists", lists, (average_length * len(new_xyz),), floats=False)
    check_buffer(check, "start_len", start_len, (len(new_xyz), 2), floats=False)
    check_buffer(check, "total", total, (1,), floats=False)
    length = 0
    for pairs in batches:
        own, counts = pairs.center.unique_consecutive(return_counts=True)
        spans = torch.stack([length + counts.cumsum(0) - counts, counts], 1)
        start_len[own] = spans.to(start_len.dtype)
        length = _append(lists, length, pairs.point)
    total.fill_(length)


@torch.no_grad()
def query_three_nn_by_stacked_local_idxs_wrapper_stack(
    xyz: Tensor,
    new_xyz: Tensor,
    grid_points: Tensor,
    idx: Tensor,
    dist2: Tensor,
    lists: Tensor,
    start_len: Tensor,
    M: int,
    G: int,
    /,
) -> None:
    """For each of (M, G, 3) points, the three nearest in its centre's list.

    Missing ones repeat the nearest. An empty list gives -1, at inf.
    """
    check = Check("query_three_nn_by_stacked_local_idxs_wrapper_stack")
    check.tensors(xyz=xyz, grid_points=grid_points, lists=lists, start_len=start_len)
    check.shape("grid_points", grid_points, (M, G, 3))
    check.shape("start_len", start_len, (M, 2))
    check.dtype("lists", lists, INDEX_TYPES)
    check.dtype("start_len", start_len, INDEX_TYPES)
    check.indices("start_len", start_len, len(lists) + 1)
    check.indices("the lists' ends", start_len.sum(1), len(lists) + 1)
    step = PAIRS_AT_ONCE // _LONGEST_LIST
    parts = zip(grid_points.split(step), start_len.long().split(step), strict=True)
    found = [_three_nearest(xyz, lists, *part) for part in parts]
    distances, rows = (torch.cat(column).view(M, G, 3) for column in zip(*found, strict=True))
    write(check, idx=(idx, rows), dist2=(dist2, distances.square()))


def _three_nearest(
    xyz: Tensor, lists: Tensor, grid_points: Tensor, start_len: Tensor
) -> tuple[Tensor, Tensor]:
    """Each list is a cloud of a stack."""
    starts, lengths = start_len.unbind(1)
    shifts = (starts - (lengths.cumsum(0) - lengths)).repeat_interleave(lengths)
    members = lists[shifts + torch.arange(len(shifts), device=xyz.device)]
    distances, places = knn(
        xyz.index_select(0, members),
        grid_points.flatten(0, 1),
        3,
        lengths=lengths,
        query_lengths=torch.full_like(lengths, grid_points.shape[1]),
    )
    missing = distances == math.inf
    rows = F.pad(members, (0, 1), value=-1)[places.masked_fill_(missing, -1)]
    return distances.where(~missing, distances[:, :1]), rows.where(~missing, rows[:, :1])


@torch.no_grad()
def vector_pool_wrapper(
    xyz: Tensor,
    xyz_batch_cnt: Tensor,
    features: Tensor,
    new_xyz: Tensor,
    new_xyz_batch_cnt: Tensor,
    out: Tensor,
    offsets: Tensor,
    counts: Tensor,
    triples: Tensor,
    X: int,
    Y: int,
    Z: int,
    radius: float,
    use_xyz: int,
    capacity: int,
    S: int,
    kind: int,
    mode: int,
    /,
) -> int:
    """Sums the points in each cell of a grid about each centre, or takes the first.

    `out` is (M, X Y Z c). Channel i of `features` goes to i mod c, where it is added, or for a
    first point overwrites. `triples` lists each (point, centre, cell). Returns their number.
    """
    check = Check("vector_pool_wrapper")
    check.tensors(xyz=xyz, features=features, new_xyz=new_xyz, out=out)
    if mode not in (_SUM, _FIRST):
        check.fail(ValueError, "mode", "be 0 for the sum or 1 for the first", repr(mode))
    points, centers = Stack("xyz", xyz, xyz_batch_cnt), Stack("new_xyz", new_xyz, new_xyz_batch_cnt)
    most = _limit(S) if mode == _SUM else math.inf  # a cell's later points do not count toward S
    batches = neighbours(check, points, centers, radius, kind == _BALL, most)
    cells = math.prod(check.sizes("the grid", (X, Y, Z)))
    check_buffer(check, "counts", counts, (len(new_xyz), cells), floats=False)
    check_buffer(check, "offsets", offsets, (len(new_xyz), cells * 3), floats=True)
    check_buffer(check, "triples", triples, (capacity, 3), floats=False)
    channels = _channels(check, features, "out", out, counts)
    check_buffer(check, "out", out, out.shape, floats=True)
    check.shape("features", features, (len(xyz), features.shape[1]))

    folds = features.unflatten(1, (-1, channels))
    folded = (folds.sum(1) if mode == _SUM else folds[:, -1]).to(out.dtype)
    sides = xyz.new_tensor(radius) * 2 / xyz.new_tensor([X, Y, Z])
    length = 0
    for pairs in batches:
        if mode == _FIRST:
            keys = pairs.center * cells + _cells(pairs.offset, radius, sides, X, Y, Z)
            pairs = pairs.only(places_in_groups(keys) == 0).first(_limit(S))
        cell = _cells(pairs.offset, radius, sides, X, Y, Z)
        slot = pairs.center * cells + cell
        out.view(-1, channels).index_add_(0, slot, folded.index_select(0, pairs.point))
        counts.view(-1).index_add_(0, slot, torch.ones_like(slot, dtype=counts.dtype))
        if use_xyz:
            offsets.view(-1, 3).index_add_(0, slot, pairs.offset.to(offsets.dtype))
        length = _append(triples, length, torch.stack([pairs.point, pairs.center, cell], 1))
    return length


@torch.no_grad()
def vector_pool_grad_wrapper(
    grad: Tensor, counts: Tensor, triples: Tensor, grad_features: Tensor, /
) -> None:
    """Of each cell's mean, which the caller makes of the sum. Every channel gets its share."""
    check = Check("vector_pool_grad_wrapper")
    check.tensors(grad=grad, counts=counts, triples=triples, grad_features=grad_features)
    channels = _channels(check, grad_features, "grad", grad, counts)
    check_buffer(check, "triples", triples, (len(triples), 3), floats=False)
    shares = grad.reshape(-1, channels) / counts.reshape(-1, 1).clamp(min=1)
    sums = shares.new_zeros(len(grad_features), channels)
    for part in triples.split(PAIRS_AT_ONCE):
        point, center, cell = part.long().unbind(1)
        terms = shares.index_select(0, center * counts.shape[1] + cell)
        sums += scatter_reduce(terms, point, len(sums))
    add(check, grad_features, sums.repeat(1, grad_features.shape[1] // channels))


def _limit(num_samples: int) -> float:
    return num_samples if num_samples > 0 else math.inf


def _append(buffer: Tensor, length: int, rows: Tensor) -> int:
    """Writes what fits after the first `length` rows, and returns the length if all had."""
    free = buffer[length : length + len(rows)]
    free.copy_(rows[: len(free)])
    return length + len(rows)


def _channels(check: Check, features: Tensor, name: str, pooled: Tensor, counts: Tensor) -> int:
    """How many a cell has."""
    if counts.ndim != 2 or counts.shape[1] == 0:
        check.bad_shape("counts", counts, "(M, G), with a cell or more")
    centers, cells = counts.shape
    channels = pooled.shape[1] // cells if pooled.ndim == 2 else 0
    if channels == 0 or pooled.shape != (centers, cells * channels):
        check.bad_shape(name, pooled, "(M, G c)", M=centers, G=cells)
    if features.ndim != 2 or features.shape[1] == 0 or features.shape[1] % channels:
        check.bad_shape("features", features, "(N, a multiple of c)", c=channels)
    return channels


def _cells(offset: Tensor, radius: float, sides: Tensor, X: int, Y: int, Z: int) -> Tensor:
    """As in the original, a point on a far face runs over into the next row of cells."""
    x, y, z = ((offset + radius) / sides).floor().long().unbind(1)
    return ((x * Y + y) * Z + z).clamp(0, X * Y * Z - 1)


FUNCTIONS = (
    query_stacked_local_neighbor_idxs_wrapper_stack,
    query_three_nn_by_stacked_local_idxs_wrapper_stack,
    vector_pool_wrapper,
    vector_pool_grad_wrapper,
)
