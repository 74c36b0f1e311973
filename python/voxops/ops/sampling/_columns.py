"""A deformable convolution, a tile of output pixels at a time.

The core samples a tile's columns, and torch multiplies them by the filters.
"""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from ... import _core
from ..._runtime import as_output, to_dlpack
from .._products import multiply

# A CPU's tile stays in cache, and a GPU's must take longer than launching its kernels does.
VALUES_PER_TILE = {"cpu": 1 << 22, "cuda": 1 << 25}

_Tile = tuple[slice, slice]  # batch elements, and pixels of each


class Convolution:
    """Everything has the type of the arithmetic.

    Args:
        input: (B, C, H, W), in any float type.
        positions: (B, pixels, taps, G, 2).
        masks: (B, pixels, taps, G).
        filters: (groups, a group's outputs, taps, a group's channels).
    """

    def __init__(self, input: Tensor, positions: Tensor, masks: Tensor, filters: Tensor) -> None:
        self.positions, self.masks = positions.contiguous(), masks.contiguous()
        self.filters = filters.clone(memory_format=torch.contiguous_format)
        image = input.permute(0, 2, 3, 1).to(masks.dtype, memory_format=torch.contiguous_format)
        groups = masks.shape[3]
        self.image = image.contiguous().view(*image.shape[:3], groups, input.shape[1] // groups)

    def forward(self, bias: Tensor | None, output: Tensor) -> None:
        """`output` is (B, O, pixels)."""
        for tile in self._tiles():
            columns = self._sample(tile)
            sums = columns.new_empty(*self.filters.shape[:2], columns.shape[1])
            if bias is not None:
                sums.copy_(bias.reshape(*sums.shape[:2], 1))
            multiply(sums, self.filters.flatten(2), columns.mT, add=bias is not None)
            to = _by_channel(output, tile)
            to.copy_(sums.view(to.shape))

    def backward(self, grad_output: Tensor, wanted: Sequence[bool]) -> Sequence[Tensor | None]:
        """The gradients of `image`, `positions`, `filters`, the bias and `masks`."""
        bias = self.filters.new_empty(*self.filters.shape[:2], 1)
        likes = self.image, self.positions, self.filters, bias, self.masks
        image, positions, filters, bias_sums, masks = gradients = [
            like.new_zeros(like.shape) if on else None
            for like, on in zip(likes, wanted, strict=True)
        ]
        for tile in self._tiles():
            given = _by_channel(grad_output, tile)
            grads = self.filters.new_empty(*self.filters.shape[:2], given.shape[1] * given.shape[2])
            grads.view(given.shape).copy_(given)
            if filters is not None:
                multiply(filters.flatten(2), grads, self._sample(tile), add=True)
            if bias_sums is not None:
                ones = grads.new_ones(grads.shape[0], grads.shape[2], 1)
                multiply(bias_sums, grads, ones, add=True)
            if not (image is None and positions is None and masks is None):
                self._spread(tile, grads, image, positions, masks)
        return gradients

    def _tiles(self) -> Iterator[_Tile]:
        """Several whole batch elements, or a part of one."""
        batches, pixels, taps, _ = self.masks.shape
        groups, outputs, _, channels = self.filters.shape
        budget = VALUES_PER_TILE["cpu" if self.image.is_cpu else "cuda"]
        at_once = max(budget // max(groups * (taps * channels + outputs), 1), 1)
        together = max(at_once // max(pixels, 1), 1)
        for first in range(0, batches, together):
            for start in range(0, pixels, at_once):
                yield slice(first, first + together), slice(start, start + at_once)

    def _core_inputs(self, tile: _Tile) -> list[object]:
        tensors = self.image[tile[0]], _as_taps(self.positions, tile), _as_taps(self.masks, tile)
        return [to_dlpack(tensor) for tensor in tensors]

    def _sample(self, tile: _Tile) -> Tensor:
        """(groups, the tile's pixels, taps x a group's channels)."""
        batches, pixels, taps, _ = self.masks[tile].shape
        columns = self.image.new_empty(batches, pixels * taps, *self.image.shape[3:])
        _core.deformable_columns(*self._core_inputs(tile), as_output(columns))
        groups, _, _, channels = self.filters.shape
        by_group = columns.view(batches * pixels, taps, groups, channels).permute(2, 0, 1, 3)
        return by_group.flatten(2)

    def _spread(
        self, tile: _Tile, grads: Tensor, image: Tensor | None, *others: Tensor | None
    ) -> None:
        batches, pixels, taps, _ = self.masks[tile].shape
        groups, _, _, channels = self.filters.shape
        columns = grads.new_empty(groups, batches * pixels, taps, channels)
        multiply(columns.flatten(2), grads.mT, self.filters.flatten(2))
        columns = columns.permute(1, 2, 0, 3).reshape(batches, pixels * taps, *self.image.shape[3:])
        targets = (
            None if image is None else image[tile[0]],
            *(None if t is None else _as_taps(t, tile) for t in others),
        )
        _core.deformable_columns_backward(
            to_dlpack(columns),
            *self._core_inputs(tile),
            *(None if t is None else to_dlpack(t) for t in targets),
        )


def _by_channel(output: Tensor, tile: _Tile) -> Tensor:
    return output[tile[0], :, tile[1]].transpose(0, 1)


def _as_taps(tensor: Tensor, tile: _Tile) -> Tensor:
    return tensor[tile].flatten(1, 2)
