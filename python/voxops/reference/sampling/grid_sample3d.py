import itertools
from collections.abc import Iterator
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..._inputs import plain, with_geometry
from ..._widening import widened
from .._common.tracing import is_tracing

_Sampling = tuple[str, str, bool]  # mode, padding_mode, align_corners

# Samples are taken a few at a time: about this many values for each tap, to bound memory.
_VALUES_AT_ONCE = 1 << 22


def grid_sample3d(
    input: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = False,
) -> Tensor:
    """See `voxops.grid_sample3d`."""
    volume, grid = with_geometry(input, grid)
    voxels, sampling = _voxels(volume), (plain(mode), plain(padding_mode), plain(align_corners))
    parts = [
        sum(
            voxels.gather(2, tap.voxel(voxels)) * tap.weight()[:, None]
            for tap in _taps(coordinates, input, sampling)
        )
        for coordinates in _in_chunks(grid.flatten(1, 3), 1, input)
    ]
    output = torch.cat(parts, 2)  # type: ignore[arg-type]
    return output.view(*input.shape[:2], *grid.shape[1:4]).to(input.dtype)


def _grid_sample3d_backward(
    grad_output: Tensor,
    input: Tensor,
    grid: Tensor,
    mode: str,
    padding_mode: str,
    align_corners: bool,
    for_input: bool,
    for_grid: bool,
) -> tuple[Tensor | None, Tensor | None]:
    """What autograd makes of `grid_sample3d`, without keeping every tap's values."""
    voxels, sampling = _voxels(input), (mode, padding_mode, align_corners)
    sums, grid_parts = torch.zeros_like(voxels), []
    grads = _in_chunks(grad_output.flatten(2), 2, input)
    for coordinates, grad in zip(_in_chunks(grid.flatten(1, 3), 1, input), grads, strict=True):
        part = torch.zeros_like(coordinates)
        for tap in _taps(coordinates, input, sampling):
            if for_input:
                sums.scatter_add_(2, tap.voxel(voxels), grad * tap.weight()[:, None])
            if for_grid and mode != "nearest":
                dot = (voxels.gather(2, tap.voxel(voxels)) * grad).sum(1)
                part = part + torch.where(tap.kept, dot, 0)[..., None] * tap.slopes()
        grid_parts.append(part)
    return (
        sums[..., :-1].reshape(input.shape).to(input.dtype) if for_input else None,
        torch.cat(grid_parts, 1).view(grid.shape).to(grid.dtype) if for_grid else None,
    )


def _voxels(input: Tensor) -> Tensor:
    """(N, C, D * H * W + 1). Dropped taps read the last, which is zero."""
    return F.pad(widened(input).flatten(2), (0, 1))


def _in_chunks(tensor: Tensor, axis: int, input: Tensor) -> Iterator[Tensor]:
    if is_tracing():
        return iter([widened(tensor)])
    per_sample = max(input.shape[0], 1) * (input.shape[1] + 8)
    return map(widened, tensor.split(max(_VALUES_AT_ONCE // per_sample, 1), axis))


class _AxisTap(NamedTuple):
    coordinate: Tensor  # outside the axis if the tap is dropped
    weight: Tensor
    slope: Tensor  # of the weight, with respect to the grid


class _Tap(NamedTuple):
    x: _AxisTap
    y: _AxisTap
    z: _AxisTap
    kept: Tensor
    flat: Tensor

    def voxel(self, voxels: Tensor) -> Tensor:
        return self.flat[:, None].expand(-1, voxels.shape[1], -1)

    def weight(self) -> Tensor:
        return torch.where(self.kept, self.x.weight * self.y.weight * self.z.weight, 0)

    def slopes(self) -> Tensor:
        (_, x, dx), (_, y, dy), (_, z, dz) = self.x, self.y, self.z
        return torch.stack([dx * y * z, x * dy * z, x * y * dz], -1)


def _taps(coordinates: Tensor, input: Tensor, sampling: _Sampling) -> Iterator[_Tap]:
    depth, height, width = input.shape[2:]
    sizes = zip(coordinates.unbind(-1), (width, height, depth), strict=True)
    for taps in itertools.product(*(_axis_taps(g, size, *sampling) for g, size in sizes)):
        x, y, z = (tap.coordinate for tap in taps)
        kept = (x >= 0) & (x < width) & (y >= 0) & (y < height) & (z >= 0) & (z < depth)
        index = torch.where(kept, (z * height + y) * width + x, depth * height * width)
        yield _Tap(taps[0], taps[1], taps[2], kept, index)


def _has_position(g: Tensor, padding: str) -> Tensor:
    return ~g.isnan() if padding == "border" else g.isfinite()


def _axis_taps(g: Tensor, size: int, mode: str, padding: str, aligned: bool) -> list[_AxisTap]:
    defined = _has_position(g, padding)
    scale, shift = ((size - 1) / 2, 0.0) if aligned else (size / 2, 0.5)
    u = (torch.where(defined, g, 0).clamp(-(2.0**30), 2.0**30) + 1) * scale - shift

    if mode in ("bicubic", "tricubic"):
        t = u - u.floor()
        indices = [_pad(u.floor() + k, size, padding, aligned)[0] for k in (-1, 0, 1, 2)]
        weights = [_outer(t + 1), _inner(t), _inner(1 - t), _outer(2 - t)]
        slopes = [_outer_slope(t + 1), _inner_slope(t), -_inner_slope(1 - t), -_outer_slope(2 - t)]
    elif mode == "nearest":
        indices = [_pad(u, size, padding, aligned)[0].round()]
        weights, slopes = [1 + 0 * u], [0 * u]  # a gradient of zero, rather than none
    else:
        u, rate = _pad(u, size, padding, aligned)
        t = u - u.floor()
        indices, weights, slopes = [u.floor(), u.floor() + 1], [1 - t, t], [-rate, rate]
    return [
        _AxisTap(torch.where(defined, index.clamp(-1, size), -1).long(), weight, slope * scale)
        for index, weight, slope in zip(indices, weights, slopes, strict=True)
    ]


def _pad(u: Tensor, size: int, padding: str, aligned: bool) -> tuple[Tensor, Tensor]:
    """The position brought into the volume, and its derivative."""
    rate = torch.ones_like(u)
    if padding == "zeros":
        return u, rate
    if padding == "reflection":
        low, span = (0, max(size - 1, 1)) if aligned else (-0.5, max(size, 1))
        phase = (u - low).abs() % (2 * span)
        rate = torch.where((phase < span) ^ (u < low), rate, -rate)
        u = torch.where(phase < span, phase, 2 * span - phase) + low
    # Unlike clamp's, this gradient is zero on the bounds too.
    inside = (u > 0) & (u < size - 1)
    return torch.where(inside, u, u.detach().clamp(0, size - 1)), torch.where(inside, rate, 0)


_A = -0.75


def _inner(distance: Tensor) -> Tensor:
    return ((_A + 2) * distance - (_A + 3)) * distance * distance + 1


def _inner_slope(distance: Tensor) -> Tensor:
    return (3 * (_A + 2) * distance - 2 * (_A + 3)) * distance


def _outer(distance: Tensor) -> Tensor:
    return _A * (((distance - 5) * distance + 8) * distance - 4)


def _outer_slope(distance: Tensor) -> Tensor:
    return _A * ((3 * distance - 10) * distance + 8)
