"""Bilinear samples of 2D boxes, as mmcv defines them. Only the features get a gradient."""

import torch
from torch import Tensor

from ..._checks import Check
from ..._widening import widened
from ...ops.points.interpolate_points import interpolate_points
from .._common.casts import as_int, as_number
from ._blocks import blocks


def roi_align_rotated(
    feature_map: Tensor,
    rois: Tensor,
    spatial_scale: float,
    sampling_ratio: int,
    pooled_height: int,
    pooled_width: int,
    aligned: bool = True,
    clockwise: bool = False,
) -> Tensor:
    """(B, C, H, W), and (R, 6) as (sample, x, y, w, h, angle), to (R, C, rows, columns).

    Each bin is the mean of `sampling_ratio` squared samples, or if that is not positive, of as many
    along each side as the bin has pixels.
    """
    check = Check("roi_align_rotated")
    _check_map(check, feature_map, rois)
    if rois.ndim != 2 or rois.shape[1] != 6:
        check.bad_shape("rois", rois, "(R, 6)")
    rows = check.size("pooled_height", as_int(pooled_height))
    columns = check.size("pooled_width", as_int(pooled_width))
    batches, channels, height, width = feature_map.shape
    rois = widened(rois.detach())
    if not (finite := rois.isfinite().all(1)).all():
        check.fail(ValueError, "rois", "be finite", rois[~finite][0].tolist())
    check.indices("rois[:, 0]", samples := rois[:, 0].long(), batches)

    centers, sides = (rois[:, 1:5] * as_number(spatial_scale)).split(2, 1)
    centers, sides = (centers - 0.5, sides) if aligned else (centers, sides.clamp(min=1))
    angles = -rois[:, 5] if clockwise else rois[:, 5]
    counts = (sides / sides.new_tensor([max(columns, 1), max(rows, 1)])).ceil().clamp(min=0).long()
    if sampling_ratio > 0:
        counts.fill_(sampling_ratio)

    table = feature_map.movedim(1, -1).flatten(0, 2).contiguous().T[None]
    order, parts = [samples[:0]], [table[0, :, :0].reshape(channels, 0, rows, columns)]
    for across, down in counts.unique(dim=0).tolist():
        alike = (counts == counts.new_tensor([across, down])).all(1).nonzero()[:, 0]
        u = _places(columns, across, rois)[None, :, None, :]
        v = _places(rows, down, rois)[:, None, :, None]
        for block in blocks(len(alike), 4 * u.numel() * v.numel()):
            roi = alike[block, None, None, None, None]
            dx, dy, cos, sin = (
                u * sides[roi, 0],
                v * sides[roi, 1],
                angles[roi].cos(),
                angles[roi].sin(),
            )
            x, y = dy * sin + dx * cos + centers[roi, 0], dy * cos - dx * sin + centers[roi, 1]
            pixels, weights = _taps(x, y, height, width)
            pixels += samples[roi, None] * height * width
            weights /= max(across * down, 1)
            taps = (tensor.flatten(3).flatten(0, 2)[None] for tensor in (pixels, weights))
            parts.append(
                interpolate_points(table, *taps)[0].unflatten(1, (len(roi), rows, columns))
            )
            order.append(alike[block])
    return torch.cat(parts, 1).transpose(0, 1).index_select(0, torch.cat(order).argsort())


def _places(bins: int, count: int, like: Tensor) -> Tensor:
    """(bins, count): where the samples lie along a side that runs from -0.5 to 0.5."""
    steps = torch.arange(bins * count, dtype=like.dtype, device=like.device)
    return ((steps + 0.5) / (bins * count) - 0.5).view(bins, count)


def border_align(feature_map: Tensor, rois: Tensor, pooled_size: int) -> Tensor:
    """(B, 4C, H, W), and (B, K, 4) as (x1, y1, x2, y2), to (B, C, K, 4).

    That is the largest of `pooled_size + 1` samples along the top, left, bottom and right sides,
    each from its quarter of the channels.
    """
    check = Check("border_align")
    _check_map(check, feature_map, rois)
    batches, channels, height, width = feature_map.shape
    if channels % 4 != 0:
        check.bad_shape("feature_map", feature_map, "(B, 4 * C, H, W)")
    if rois.ndim != 3 or rois.shape[::2] != (batches, 4):
        check.bad_shape("rois", rois, "(B, K, 4)", B=batches)
    if (steps := check.size("pooled_size", as_int(pooled_size))) == 0:
        check.fail(ValueError, "pooled_size", "be positive", steps)

    maps = feature_map.reshape(batches * 4, channels // 4, height * width).mT.contiguous().mT
    x1, y1, x2, y2 = widened(rois.detach()).unbind(-1)

    def sample(step: int) -> Tensor:
        dx, dy = (x2 - x1) * step / steps, (y2 - y1) * step / steps
        x, y = (
            torch.stack([x1 + dx, x1, x2 - dx, x2], 1),
            torch.stack([y1, y1 + dy, y2, y2 - dy], 1),
        )
        return interpolate_points(maps, *_taps(x.flatten(0, 1), y.flatten(0, 1), height, width))

    best = sample(0)
    for values in map(sample, range(1, steps + 1)):
        best = values.where(values > best, best)
    return torch.unflatten(best, 0, (batches, 4)).movedim(1, -1).contiguous()


def _check_map(check: Check, feature_map: Tensor, rois: Tensor) -> None:
    check.tensors(feature_map=feature_map, rois=rois)
    check.floats(feature_map=feature_map, rois=rois)
    if feature_map.ndim != 4 or 0 in feature_map.shape[2:]:
        check.bad_shape("feature_map", feature_map, "(B, C, H, W), with at least one pixel")


def _taps(x: Tensor, y: Tensor, height: int, width: int) -> tuple[Tensor, Tensor]:
    """Each sample's four pixels and their weights, along a new last axis."""
    (columns, across), (rows, down) = _axis_taps(x, width), _axis_taps(y, height)
    pixels = rows[..., :, None] * width + columns[..., None, :]
    return pixels.flatten(-2), (down[..., :, None] * across[..., None, :]).flatten(-2)


def _axis_taps(at: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """The edge is repeated for one pixel, and beyond that there are zeros."""
    inside = (at >= -1) & (at <= size)
    at = at.where(inside, 0).clamp(0, size - 1)
    low, fraction = at.long(), at.frac()
    weights = torch.stack([1 - fraction, fraction], -1) * inside[..., None]
    return torch.stack([low, (low + 1).clamp(max=size - 1)], -1), weights
