import itertools

import torch
import torch.nn.functional as F
from torch import Tensor

from ._types import widened


def grid_sample3d(
    input: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = False,
) -> Tensor:
    """See `voxops.grid_sample3d`."""
    batches, channels, depth, height, width = input.shape
    voxels = F.pad(widened(input).flatten(2), (0, 1))  # dropped taps read this last zero
    coordinates = widened(grid).flatten(1, 3).unbind(-1)
    axes = [
        _taps(g, size, mode, padding_mode, align_corners)
        for g, size in zip(coordinates, (width, height, depth), strict=True)
    ]
    output = voxels.new_zeros(())
    for (x, x_weight), (y, y_weight), (z, z_weight) in itertools.product(*axes):
        kept = (x >= 0) & (x < width) & (y >= 0) & (y < height) & (z >= 0) & (z < depth)
        index = torch.where(kept, (z * height + y) * width + x, depth * height * width)
        values = voxels.gather(2, index[:, None].expand(-1, channels, -1))
        output = output + values * torch.where(kept, x_weight * y_weight * z_weight, 0)[:, None]
    return output.view(batches, channels, *grid.shape[1:4]).to(input.dtype)


def _taps(
    g: Tensor, size: int, mode: str, padding: str, aligned: bool
) -> list[tuple[Tensor, Tensor]]:
    """The (index, weight) of each tap on one axis. An index outside the axis is dropped."""
    has_position = ~g.isnan() if padding == "border" else g.isfinite()
    g = torch.where(has_position, g, 0).clamp(-(2.0**30), 2.0**30)
    u = (g + 1) * ((size - 1) / 2) if aligned else (g + 1) * (size / 2) - 0.5

    if mode in ("bicubic", "tricubic"):
        t = u - u.floor()
        weights = [_outer(t + 1), _inner(t), _inner(1 - t), _outer(2 - t)]
        indices = [_pad(u.floor() + k, size, padding, aligned) for k in (-1, 0, 1, 2)]
    elif mode == "nearest":
        weights = [1 + 0 * u]  # a gradient of zero, rather than none
        indices = [_pad(u, size, padding, aligned).round()]
    else:
        u = _pad(u, size, padding, aligned)
        t = u - u.floor()
        weights = [1 - t, t]
        indices = [u.floor(), u.floor() + 1]
    return [
        (torch.where(has_position, index.clamp(-1, size), -1).long(), weight)
        for index, weight in zip(indices, weights, strict=True)
    ]


def _pad(u: Tensor, size: int, padding: str, aligned: bool) -> Tensor:
    if padding == "zeros":
        return u
    if padding == "reflection":
        low, span = (0, max(size - 1, 1)) if aligned else (-0.5, max(size, 1))
        phase = (u - low).abs() % (2 * span)
        u = torch.where(phase < span, phase, 2 * span - phase) + low
    # Unlike clamp's, this gradient is zero on the bounds too.
    return torch.where((u > 0) & (u < size - 1), u, u.detach().clamp(0, size - 1))


_A = -0.75


def _inner(distance: Tensor) -> Tensor:
    return ((_A + 2) * distance - (_A + 3)) * distance * distance + 1


def _outer(distance: Tensor) -> Tensor:
    return _A * (((distance - 5) * distance + 8) * distance - 4)
