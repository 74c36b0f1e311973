"""A voxel's three coordinates as one int32, whose bits DrivingSDK passes around as a float32."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..._checks import Check
from ...ops.voxels.unique_voxels import unique_voxels
from .._common.casts import as_numbers
from .._common.voxels import coords_of_points

_LIMITS = (2048, 2048, 256)  # of x, y and z
_OUTSIDE = -0x40800000  # the bits of -1.0
_CODE_TYPES = (torch.int32, torch.float32)


@torch.no_grad()
def point_to_voxel(
    points: Tensor, voxel_sizes: Sequence[float], coor_ranges: Sequence[float], layout: str
) -> Tensor:
    """(N,) codes, or -1.0 for a point outside the grid or the codes' limits.

    With no sizes, `points` holds coordinates already: integers, or the bits of int32.
    x is the most significant if `layout` is "XYZ", and otherwise z.
    """
    check = Check("point_to_voxel")
    check.tensors(points=points)
    if points.ndim != 2 or points.shape[1] < 3:
        check.bad_shape("points", points, "(N, 3 or more)")
    if len(as_numbers(voxel_sizes)) > 0:
        coords = coords_of_points(points, voxel_sizes, coor_ranges).flip(-1)
    else:
        check.dtype("points", points, (*_CODE_TYPES, torch.int64))
        coords = points[:, :3].view(torch.int32) if points.is_floating_point() else points[:, :3]
    inside = ((coords >= 0) & (coords < coords.new_tensor(_LIMITS))).all(1)
    x, y, z = coords.int().unbind(1)
    codes = x << 19 | y << 8 | z if layout == "XYZ" else z << 22 | y << 11 | x
    # As integers, since small codes are subnormal floats, which some devices flush to zero.
    return codes.where(inside, _OUTSIDE).view(torch.float32)


def voxel_to_point(
    voxels: Tensor, voxel_sizes: Sequence[float], coor_ranges: Sequence[float], layout: str
) -> Tensor:
    """(V, 3) int32 coordinates, the most significant first. The sizes and ranges are ignored."""
    codes = _as_codes(Check("voxel_to_point"), voxels)
    last = 8 if layout == "XYZ" else 11  # bits
    return torch.stack([codes >> (last + 11), codes >> last & 2047, codes & (2**last - 1)], 1)


def unique_voxel(voxels: Tensor) -> tuple[int, Tensor, Tensor, Tensor, Tensor]:
    """How many distinct codes there are, not counting negative ones, then four int32 tensors.

    They are those codes, ascending; where each one's run starts once all are sorted; the
    permutation that sorts them; and where each first occurs.
    """
    codes = _as_codes(Check("unique_voxel"), voxels)
    distinct, inverse, counts = unique_voxels(codes[:, None])
    order = inverse.argsort(stable=True)
    starts = counts.cumsum(0) - counts + (len(codes) - counts.sum())
    return len(distinct), distinct[:, 0].int(), starts.int(), order.int(), order[starts].int()


def _as_codes(check: Check, voxels: Tensor) -> Tensor:
    check.tensors(voxels=voxels)
    check.dtype("voxels", voxels, _CODE_TYPES)
    if voxels.ndim != 1:
        check.bad_shape("voxels", voxels, "(N,)")
    return voxels.detach().view(torch.int32)
