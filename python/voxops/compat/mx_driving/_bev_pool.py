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
from .._common.casts import as_indices, as_ints, held_for_backward
from ._intervals import Intervals
from ._ranges import all_in_range, can_read, or_dropped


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
    grid = _grid_of(check, bev_feat_shape, feat)
    products = _Products(check, depth.float(), feat.float(), held_for_backward(point, depth), pixel)
    spans = Intervals(check, cell, starts, lengths, math.prod(grid))
    if exporting_to_onnx():
        return products.scatter(spans.cell_of_each_rank(), grid)
    by_cell = spans.build_csr(products.pixel)
    return products.splat(
        by_cell, spans.cell_of_each_rank() if products.need_gradients else None, grid
    )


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
    point, pixel, cell = _vectors(check, ranks)
    check.dtype("feat", feat, FLOAT_TYPES)
    check.dtype("depth", depth, FLOAT_TYPES)
    feat, grid = widened(feat), _grid_of(check, bev_feat_shape, feat)
    products = _Products(check, depth.to(feat.dtype), feat, point, pixel)
    if can_read(cell):
        check.indices("ranks_bev", cell, math.prod(grid))
    if exporting_to_onnx():
        return products.scatter(cell, grid)
    by_cell = build_csr(cell[None], products.pixel[None], math.prod(grid))
    return products.splat(by_cell, cell if products.need_gradients else None, grid)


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
    kept = all_in_range(check, {f"{name}'s {axis}": pair for axis, pair in columns.items()})
    # The rows name their batch element too, so the batch is stacked along z.
    coords = torch.stack([w, h, or_dropped(kept, b * depth + d)], 1)
    sums = voxel_pool(
        coords[None], widened(feat)[None], (width, height, batches * depth), keep_z=True
    )
    return _unstacked(sums, (batches, depth, height, width))


def _grid_of(check: Check, shape: Sequence[int], feat: Tensor) -> list[int]:
    *grid, channels = check.sizes("bev_feat_shape", as_ints(shape), 5)
    if feat.ndim < 2 or feat.shape[-1] != channels:
        check.bad_shape("feat", feat, "(..., C)", C=channels)
    return grid


class _Products:
    """Each rank's depth times its row of `feat`, which are only ever formed for ONNX."""

    def __init__(
        self, check: Check, depth: Tensor, feat: Tensor, point: Tensor, pixel: Tensor
    ) -> None:
        self.need_gradients = may_be_differentiated(depth, feat)
        self._rows, weights = feat.flatten(0, -2), depth.flatten()
        limits = {"ranks_depth": (point, depth.numel()), "ranks_feat": (pixel, self._rows.shape[0])}
        if (kept := all_in_range(check, limits)) is not None:
            weights, point = F.pad(weights, (1, 0)), or_dropped(kept, point) + 1
        self._weights = weights.index_select(0, point)
        self.pixel = or_dropped(kept, pixel)

    def scatter(self, cell: Tensor, grid: Sequence[int]) -> Tensor:
        """Their sums in each cell, for ONNX, where a scatter needs no sort."""
        check_opset("bev_pool")
        cells = math.prod(grid)
        dropped = (self.pixel < 0) | (cell < 0) | (cell >= cells)
        rows = self._rows.index_select(0, self.pixel.long().masked_fill(dropped, 0))
        products = self._weights[:, None] * rows
        return sum_in_cells(cell.long().masked_fill(dropped, cells), products.t(), grid)

    def splat(
        self, by_cell: tuple[Tensor, Tensor], cell: Tensor | None, grid: Sequence[int]
    ) -> Tensor:
        """The same sums, from their CSR pattern. Only gradients need each rank's `cell`."""
        cell_ends, cell_entries = by_cell
        pixels = self._rows.shape[0]
        if cell is None:
            pixel_ends, pixel_entries = cell_ends.new_zeros(1, pixels), cell_entries
        else:
            pixel_ends, pixel_entries = build_csr(self.pixel[None], cell[None], pixels)
        # As `lift_splat` on one camera, whose points are the ranks and whose pixels are the rows.
        weights, context = self._weights[(None,) * 4], self._rows.T[None, None, :, None]
        plan = (
            cell_ends[None],
            cell_entries[(None,) * 3],
            pixel_ends[(None,) * 2],
            pixel_entries[(None,) * 3],
        )
        return _unstacked(splat_csr(weights, context, *plan, False), grid)


def _vectors(check: Check, tensors: dict[str, Tensor]) -> list[Tensor]:
    """Flat integers, as many in each."""
    vectors = [as_indices(tensor).flatten() for tensor in tensors.values()]
    for name, vector in zip(tensors, vectors, strict=True):
        check.shape(name, vector, vectors[0].shape)
    return vectors


def _unstacked(sums: Tensor, grid: Sequence[int]) -> Tensor:
    """(1, C, B * D * H * W), in any shape, to (B, C, D, H, W)."""
    return sums.reshape(sums.shape[1], *grid).transpose(0, 1).contiguous()
