"""For SparseBEV, which imports its extension relatively, out of our reach."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .._checks import Check as _Check
from .._widening import widened as _widened
from ..ops.sampling.deformable_attention import deformable_attention as _attend

__all__ = ["MSMV_CUDA", "msmv_sampling"]

MSMV_CUDA = True  # the model then stores its maps channels-last, on any device

_OFF_THE_MAP = -2.0


def msmv_sampling(
    mlvl_feats: Sequence[Tensor], sampling_locations: Tensor, scale_weights: Tensor
) -> Tensor:
    """Samples each point in one of N cameras, and sums over L levels.

    Args:
        mlvl_feats: L maps of (B, N, H, W, C).
        sampling_locations: (B, Q, P, 3). x and y are 0 and 1 at the outer pixels' centres, and the
            camera is z * (N - 1), rounded. A camera that does not exist reads as zero.
        scale_weights: (B, Q, P, L).

    Returns:
        (B, Q, C, P), contiguous, in float32 for half-type maps.
    """
    _check_arguments(mlvl_feats, sampling_locations, scale_weights)
    points, weights = _widened(sampling_locations).flatten(1, 2), scale_weights.flatten(1, 2)
    total = _sample(mlvl_feats[0], points, weights[..., 0])
    for level in range(1, len(mlvl_feats)):
        total = total + _sample(mlvl_feats[level], points, weights[..., level])
    return torch.unflatten(total, 1, sampling_locations.shape[1:3]).mT.contiguous()


def _sample(maps: Tensor, points: Tensor, weights: Tensor) -> Tensor:
    """Each point is a query, and each camera one of attention's levels. It misses all but one."""
    _, cameras, height, width, _ = maps.shape
    x, y, z = points[:, :, None].unbind(3)
    location = torch.stack([(x * (width - 1) + 0.5) / width, (y * (height - 1) + 0.5) / height], 3)
    is_seen = (z * (cameras - 1) + 0.5).floor() == torch.arange(cameras, device=maps.device)
    return _attend(
        _widened(maps).flatten(1, 3)[:, :, None],
        [(height, width)] * cameras,
        torch.where(is_seen[..., None], location, _OFF_THE_MAP)[:, :, None, :, None],
        weights[:, :, None, None, None].expand(-1, -1, 1, cameras, 1),
    )


def _check_arguments(levels: Sequence[Tensor], locations: Tensor, weights: Tensor) -> None:
    check = _Check("msmv_sampling")
    named = {f"mlvl_feats[{level}]": maps for level, maps in enumerate(levels)}
    if not named:
        check.fail(ValueError, "mlvl_feats", "have a map", levels)
    check.tensors(sampling_locations=locations, scale_weights=weights, **named)
    if locations.ndim != 4 or locations.shape[3] != 3:
        check.bad_shape("sampling_locations", locations, "(B, Q, P, 3)")
    check.shape("scale_weights", weights, (*locations.shape[:3], len(levels)))
    for name, maps in named.items():
        if maps.ndim != 5 or maps.shape[0] != locations.shape[0]:
            check.bad_shape(name, maps, "(B, N, H, W, C)", B=locations.shape[0])
        cameras, channels = levels[0].shape[1], levels[0].shape[4]
        if (maps.shape[1], maps.shape[4]) != (cameras, channels):
            check.bad_shape(name, maps, "(B, N, H, W, C)", N=cameras, C=channels)
