"""BEVFusion's and BEVDet's pooling. Each gives a contiguous (B, C, D, H, W)."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from ..._checks import FLOAT_TYPES, Check
from ..._torch.autograd import may_be_differentiated
from ..._torch.onnx import check_opset, exporting_to_onnx
from ..._widening import widened
from ...ops.pooling._onnx import sum_in_cells
from ...ops.pooling.lift_splat import splat_csr
from ...ops.pooling.splat_plan import build_csr
from ...ops.pooling.voxel_pool import voxel_pool
from .._common.casts import as_indices, as_ints


def bev_pool(feat: Tensor, geom_feat: Tensor, B: int, D: int, H: int, W: int) -> Tensor:
    """Sums the rows of `feat`, (N, C), in the cells that `geom_feat` names as (h, w, d, b).

    Coordinates that are floats are truncated toward zero.
    """
    check = Check("bev_pool")
    check.tensors(feat=feat, geom_feat=geom_feat)
    if feat.ndim != 2:
        check.bad_shape("feat", feat, "(N, C)")
    return _pool_rows(check, feat, "geom_feat", geom_feat, as_ints((B, D, H, W)))


def bev_pool_v2(
    depth: Tensor,
    feat: Tensor,
    ranks_depth: Tensor,
    ranks_feat: Tensor,
    ranks_bev: Tensor,
    bev_feat_shape: Sequence[int],
    interval_starts: Tensor,
    interval_lengths: Tensor,
) -> Tensor:
    """`bev_pool_v3` in float32, where each interval of ranks goes to the cell of its first."""
    check = Check("bev_pool_v2")
    ranks = {"ranks_depth": ranks_depth, "ranks_feat": ranks_feat, "ranks_bev": ranks_bev}
    intervals = {"interval_starts": interval_starts, "interval_lengths": interval_lengths}
    check.tensors(depth=depth, feat=feat, **ranks, **intervals)
    point, pixel, cell = _vectors(check, ranks)
    starts, lengths = _vectors(check, intervals)
    cell, covered = _expand_intervals(check, cell.long(), starts.long(), lengths.long())
    # The backward pass gets a copy, as it does from DrivingSDK's cast.
    indices = point.to(torch.int64, copy=True), pixel.long(), cell
    return _pool_products(check, depth.float(), feat.float(), indices, bev_feat_shape, covered)


def bev_pool_v3(
    depth: Tensor | None,
    feat: Tensor,
    ranks_depth: Tensor | None,
    ranks_feat: Tensor | None,
    ranks_bev: Tensor,
    bev_feat_shape: Sequence[int],
) -> Tensor:
    """Adds `depth.flatten()[ranks_depth[i]]` times row `ranks_feat[i]` to cell `ranks_bev[i]`.

    `feat` has its channels last, and `bev_feat_shape` is (B, D, H, W, C). The ranks may come in any
    order. Without `depth` this is `bev_pool`, and `ranks_bev` is its `geom_feat`. `feat` is then
    read as flat rows of C, and those beyond the ranks are ignored.
    """
    check = Check("bev_pool_v3")
    if depth is None:
        return _pool_flat_rows(check, feat, ranks_bev, bev_feat_shape)
    if ranks_depth is None or ranks_feat is None:
        check.fail(TypeError, "ranks_depth and ranks_feat", "be tensors beside depth", None)
    ranks = {"ranks_depth": ranks_depth, "ranks_feat": ranks_feat, "ranks_bev": ranks_bev}
    check.tensors(depth=depth, feat=feat, **ranks)
    indices = _vectors(check, ranks)
    check.dtype("feat", feat, FLOAT_TYPES)
    check.dtype("depth", depth, FLOAT_TYPES)
    feat = widened(feat)
    return _pool_products(check, depth.to(feat.dtype), feat, indices, bev_feat_shape)


def _pool_flat_rows(check: Check, feat: Tensor, geom: Tensor, shape: Sequence[int]) -> Tensor:
    check.tensors(feat=feat, ranks_bev=geom)
    *grid, channels = check.sizes("bev_feat_shape", as_ints(shape), 5)
    if geom.ndim != 2 or geom.shape[1] < 4:
        check.bad_shape("ranks_bev", geom, "(N, 4) without depth")
    # DrivingSDK takes C from the second axis, though it reads each row's channels side by side.
    if feat.ndim < 2 or (feat.shape[-1] != channels and feat.shape[1] != channels):
        check.bad_shape("feat", feat, "(..., C)", C=channels)
    count = geom.shape[0]
    if feat.numel() < count * channels:
        check.fail(ValueError, "feat", f"hold {count} rows of {channels}", tuple(feat.shape))
    if feat.shape != (count, channels):
        feat = feat.flatten()[: count * channels].view(count, channels)
    return _pool_rows(check, feat, "ranks_bev", geom[:, :4], grid)


def _pool_rows(check: Check, feat: Tensor, name: str, geom: Tensor, grid: Sequence[int]) -> Tensor:
    check.dtype("feat", feat, FLOAT_TYPES)
    check.shape(name, geom, (feat.shape[0], 4))
    batches, depth, height, width = (check.size(*pair) for pair in zip("BDHW", grid, strict=True))
    h, w, d, b = as_indices(geom).unbind(1)
    columns = {"h": (h, height), "w": (w, width), "d": (d, depth), "b": (b, batches)}
    kept = _all_in_range(check, {f"{name}'s {axis}": pair for axis, pair in columns.items()})
    # The rows name their batch element too, so the batch is stacked along z.
    coords = torch.stack([w, h, _or_dropped(kept, b * depth + d)], 1)
    sums = voxel_pool(
        coords[None], widened(feat)[None], (width, height, batches * depth), keep_z=True
    )
    return _unstacked(sums, (batches, depth, height, width))


def _pool_products(
    check: Check,
    depth: Tensor,
    feat: Tensor,
    ranks: Sequence[Tensor],
    shape: Sequence[int],
    covered: Tensor | None = None,
) -> Tensor:
    *grid, channels = check.sizes("bev_feat_shape", as_ints(shape), 5)
    if feat.ndim < 2 or feat.shape[-1] != channels:
        check.bad_shape("feat", feat, "(..., C)", C=channels)
    rows, cells = feat.flatten(0, -2), math.prod(grid)
    point, pixel, cell = ranks
    limits = {
        "ranks_depth": (point, depth.numel()),
        "ranks_feat": (pixel, rows.shape[0]),
        "ranks_bev": (cell, cells),
    }
    kept = _all_in_range(check, limits)
    cell = _or_dropped(covered, _or_dropped(kept, cell))
    weights = depth.flatten()
    if kept is not None:
        weights, point = F.pad(weights, (1, 0)), _or_dropped(kept, point) + 1
    weights = weights.index_select(0, point)
    if exporting_to_onnx():  # a scatter needs no sort
        check_opset("bev_pool")
        dropped = cell < 0
        products = weights[:, None] * rows.index_select(0, pixel.long().masked_fill(dropped, 0))
        return sum_in_cells(cell.long().masked_fill(dropped, cells), products.t(), grid)

    # As `lift_splat` on one camera, whose points are the ranks and whose pixels are `feat`'s rows.
    weights, context = weights[(None,) * 4], rows.T[None, None, :, None]
    cell_ends, cell_entries = build_csr(cell[None], pixel[None], cells)
    if may_be_differentiated(depth, feat):
        pixel_ends, pixel_entries = build_csr(pixel[None], cell[None], rows.shape[0])
    else:
        pixel_ends, pixel_entries = cell_ends.new_zeros(1, rows.shape[0]), cell_entries
    plan = (
        cell_ends[None],
        cell_entries[(None,) * 3],
        pixel_ends[(None,) * 2],
        pixel_entries[(None,) * 3],
    )
    return _unstacked(splat_csr(weights, context, *plan, False), grid)


def _expand_intervals(
    check: Check, ranks: Tensor, starts: Tensor, lengths: Tensor
) -> tuple[Tensor, Tensor]:
    """For each rank, the first of its interval, and whether it is in one."""
    count, ends = ranks.shape[0], starts + lengths
    limits = {
        "interval_starts": (starts, count + 1),
        "interval_lengths": (lengths, count + 1),
        "interval_starts + interval_lengths": (ends, count + 1),
    }
    if (kept := _all_in_range(check, limits)) is not None:
        starts, ends = starts * kept, ends * kept

    def over_intervals(values: Tensor) -> Tensor:
        """Each rank's sum of the values of the intervals that hold it, by a prefix sum."""
        steps = ranks.new_zeros(count + 1).scatter_add_(0, starts, values)
        return steps.scatter_add_(0, ends, -values)[:-1].cumsum(0)

    covers = over_intervals(torch.ones_like(starts))
    _all_in_range(check, {"the number of intervals that hold a rank": (covers, 2)})
    return over_intervals(F.pad(ranks, (0, 1))[starts]), covers == 1


def _vectors(check: Check, tensors: dict[str, Tensor]) -> list[Tensor]:
    """Flat integers, as many in each."""
    vectors = [as_indices(tensor).flatten() for tensor in tensors.values()]
    for name, vector in zip(tensors, vectors, strict=True):
        check.shape(name, vector, vectors[0].shape)
    return vectors


def _all_in_range(check: Check, limits: dict[str, tuple[Tensor, int]]) -> Tensor | None:
    """On the CPU, raises for an index out of range. Otherwise returns the mask of valid ones."""
    has_values = not (torch.compiler.is_compiling() or exporting_to_onnx())
    if not (has_values and all(indices.is_cpu for indices, _ in limits.values())):
        return torch.stack([(at >= 0) & (at < limit) for at, limit in limits.values()]).all(0)
    for name, (indices, limit) in limits.items():
        check.indices(name, indices, limit)
    return None


def _or_dropped(kept: Tensor | None, indices: Tensor) -> Tensor:
    return indices if kept is None else torch.where(kept, indices, -1)


def _unstacked(sums: Tensor, grid: Sequence[int]) -> Tensor:
    """(1, C, B * D * H * W), in any shape, to (B, C, D, H, W)."""
    return sums.reshape(sums.shape[1], *grid).transpose(0, 1).contiguous()
