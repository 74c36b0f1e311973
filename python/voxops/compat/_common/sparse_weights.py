"""The layouts of a sparse convolution's weight, by spconv's names for them.

K is the output channels, C the input channels, and RS the kernel's axes. spconv 1, mmcv and
DrivingSDK store RSCK, and spconv 2 KRSC, though RSKC before 2.2 with its `Native` algorithm.
"""

import math
from collections.abc import Sequence
from typing import Any

from torch import Tensor

LAYOUTS = ("KRSC", "RSCK", "RSKC")


def shape_in(layout: str, layer: Any) -> tuple[int, ...]:
    sizes = layer.out_channels, layer.in_channels, *layer.kernel_size
    return tuple(sizes[axis] for axis in _torch_axes(layout, len(sizes)))


def as_torch_weight(weight: Tensor, layout: str) -> Tensor:
    """A view, (out_channels, in_channels, *kernel_size)."""
    return weight.movedim(list(range(weight.ndim)), _torch_axes(layout, weight.ndim))


def is_plain_product(layer: Any) -> bool:
    """Whether spconv 2 takes its 1x1 shortcut.

    That reads the weight's memory as an (in_channels, out_channels) matrix, whatever its layout.
    """
    return math.prod(layer.kernel_size) == 1 and (layer.subm or math.prod(layer.stride) == 1)


def convert_saved_weight(
    layer: Any, state_dict: dict[str, Any], prefix: str, own: str, likely: Sequence[str]
) -> None:
    """Puts a checkpoint's weight in the layer's `own` layout.

    It is taken to have the first of the `likely` layouts that fits its shape. If none does, it is
    left for the loader to report.
    """
    weight = state_dict.get(f"{prefix}weight")
    if not isinstance(weight, Tensor):
        return
    saved = next((layout for layout in likely if weight.shape == shape_in(layout, layer)), own)
    if saved == own:
        return
    if is_plain_product(layer):
        weight = weight.reshape(shape_in(own, layer))
    else:
        weight = as_torch_weight(weight, saved).permute(_torch_axes(own, weight.ndim))
    state_dict[f"{prefix}weight"] = weight


def _torch_axes(layout: str, rank: int) -> list[int]:
    """For each of the layout's axes, the one that it is in torch's."""
    kernel = range(2, rank)
    return {"KRSC": [0, *kernel, 1], "RSCK": [*kernel, 1, 0], "RSKC": [*kernel, 0, 1]}[layout]
