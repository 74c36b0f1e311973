from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..._inputs import in_one_type, plain
from ..._widening import widened
from .._common.bilinear import Sampler
from .._common.tracing import is_tracing


def deform_conv2d(
    input: Tensor,
    offset: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: int | Sequence[int] = 1,
    padding: int | Sequence[int] = 0,
    dilation: int | Sequence[int] = 1,
    mask: Tensor | None = None,
) -> Tensor:
    """See `voxops.deform_conv2d`."""
    image, offset, weight, bias, mask = in_one_type(input, offset, weight, bias, mask)
    window = [[n, n] if isinstance(n, int) else n for n in plain([stride, padding, dilation])]
    positions, masks = _taps(offset, mask, weight, *window)
    sampler, filters = _sampler(image, positions), _filters(weight, image)
    output: Any = 0
    for taps in _in_turn(filters):
        columns = sampler.sums(*_as_samples(positions, masks, taps))
        output = output + filters[:, :, taps].flatten(2) @ _as_matrices(
            columns, masks, filters, taps
        )
    output = output.reshape(input.shape[0], weight.shape[0], *offset.shape[2:])
    unrounded: Tensor = output if bias is None else output + widened(bias)[:, None, None]
    return unrounded.to(input.dtype)


def _deform_conv2d_backward(
    grad_output: Tensor,
    input: Tensor,
    offset: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    mask: Tensor | None,
    *wanted: bool,
) -> tuple[Tensor | None, ...]:
    for_input, for_offset, for_weight, _, for_mask = wanted
    positions, masks = _taps(offset, mask, weight, stride, padding, dilation)
    sampler, filters = _sampler(input, positions), _filters(weight, input)
    grads = widened(grad_output).flatten(2).unflatten(1, filters.shape[:2])
    by_pixel: Any = 0
    by_position, by_mask, by_filter = [], [], []
    for taps in _in_turn(filters):
        samples, own = _as_samples(positions, masks, taps), filters[:, :, taps]
        grad_columns = (
            (own.flatten(2).mT @ grads).unflatten(2, own.shape[2:]).permute(0, 4, 2, 1, 3)
        )
        grad_columns = grad_columns.reshape(*samples[1].shape[:3], input.shape[1] // masks.shape[3])
        parts = sampler.gradients(grad_columns, *samples, (for_input, for_offset, for_mask))
        by_pixel = by_pixel + parts[0]
        by_position.append(parts[1].reshape(positions[:, :, taps].shape))
        by_mask.append(parts[2].reshape(masks[:, :, taps].shape))
        if for_weight:
            columns = _as_matrices(sampler.sums(*samples), masks, filters, taps)
            by_filter.append((grads @ columns.mT).sum(0).reshape(own.shape))
    gradients = (
        by_pixel.flatten(2).mT,
        _as_offset(torch.cat(by_position, 2)),
        torch.cat(by_filter, 2).mT if for_weight else None,
        grads.sum((0, 3)),
        _as_mask(torch.cat(by_mask, 2)),
    )
    return tuple(
        grad.reshape(like.shape).to(like.dtype)
        if on and grad is not None and like is not None
        else None
        for grad, like, on in zip(
            gradients, (input, offset, weight, bias, mask), wanted, strict=True
        )
    )


def _taps(
    offset: Tensor,
    mask: Tensor | None,
    weight: Tensor,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
) -> tuple[Tensor, Tensor]:
    """Each tap's (x, y) and its mask: (B, pixels, taps, G, 2) and (B, pixels, taps, G)."""

    def along(axis: int) -> Tensor:
        pixel, tap = (
            torch.arange(t.shape[2 + axis], device=offset.device) for t in (offset, weight)
        )
        return pixel[:, None] * stride[axis] - padding[axis] + tap * dilation[axis]

    batches, taps = offset.shape[0], weight.shape[2] * weight.shape[3]
    groups, pixels = offset.shape[1] // (2 * taps), offset.shape[2] * offset.shape[3]
    y, x = torch.broadcast_tensors(along(0)[:, None, :, None], along(1)[:, None])
    shifts = widened(offset).reshape(batches, groups, taps, 2, pixels).permute(0, 4, 2, 1, 3)
    regular = [axis.reshape(pixels, taps, 1).to(shifts.dtype) for axis in (x, y)]
    positions = torch.stack([regular[0] + shifts[..., 1], regular[1] + shifts[..., 0]], 4)
    if mask is None:
        return positions, torch.ones_like(positions[..., 0])
    return positions, widened(mask).reshape(batches, groups, taps, pixels).permute(0, 3, 2, 1)


def _as_offset(by_position: Tensor) -> Tensor:
    """From the order of `_taps`' positions to that of the offset's elements."""
    return by_position.permute(0, 3, 2, 4, 1).flip(3)


def _as_mask(by_tap: Tensor) -> Tensor:
    return by_tap.permute(0, 3, 2, 1)


def _filters(weight: Tensor, input: Tensor) -> Tensor:
    """(groups, a group's outputs, taps, a group's channels)."""
    outputs, channels, height, width = weight.shape
    groups = input.shape[1] // channels if channels > 0 else 1
    return (
        widened(weight).reshape(groups, outputs // groups, channels, height * width).transpose(2, 3)
    )


def _sampler(input: Tensor, positions: Tensor) -> Sampler:
    (batches, channels, height, width), groups = input.shape, positions.shape[3]
    rows = input.reshape(batches, groups, channels // groups, height * width).permute(0, 3, 1, 2)
    one = torch.ones(1, dtype=torch.int64, device=input.device)
    return Sampler(rows, torch.stack([one * height, one * width], 1), one * 0, "pixels")


def _in_turn(filters: Tensor) -> list[slice]:
    """One tap at a time bounds the memory, but would make a traced graph long."""
    return [slice(None)] if is_tracing() else [slice(i, i + 1) for i in range(filters.shape[2])]


def _as_samples(positions: Tensor, masks: Tensor, taps: slice) -> tuple[Tensor, Tensor]:
    """Each tap of each pixel is a query with one sample."""
    return positions[:, :, taps].flatten(1, 2).unsqueeze(3), masks[:, :, taps].flatten(
        1, 2
    ).unsqueeze(3)


def _as_matrices(columns: Tensor, masks: Tensor, filters: Tensor, taps: slice) -> Tensor:
    """(B, pixels x taps, G, D) to (B, groups, taps x a group's channels, pixels)."""
    columns = columns.reshape(*masks[:, :, taps].shape[:3], filters.shape[0], filters.shape[3])
    return columns.permute(0, 3, 2, 4, 1).flatten(2, 3)
