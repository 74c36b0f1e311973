"""The three forms that its models have. Each may return NotImplemented, to leave a call to theirs.

Theirs is replaced only if it has the same parameters, so these names and defaults must stay.
"""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from ..._inputs import Integers
from .._common.attention import in_place_of_fallback


def forward(
    self: nn.Module,
    value: Tensor,
    value_spatial_shapes: Tensor,
    value_spatial_shapes_list: Integers,
    level_start_index: Tensor,
    sampling_locations: Tensor,
    attention_weights: Tensor,
    im2col_step: int,
) -> Any:
    """That of the layer `MultiScaleDeformableAttention`, which reads only the list of shapes."""
    samples = sampling_locations, attention_weights
    return in_place_of_fallback(value, value_spatial_shapes_list, *samples)


def multi_scale_deformable_attention(
    value: Tensor,
    value_spatial_shapes: Integers,
    sampling_locations: Tensor,
    attention_weights: Tensor,
) -> Any:
    return in_place_of_fallback(value, value_spatial_shapes, sampling_locations, attention_weights)


def multi_scale_deformable_attention_v2(
    value: Tensor,
    value_spatial_shapes: Integers,
    sampling_locations: Tensor,
    attention_weights: Tensor,
    num_points_list: Sequence[int],
    method: str = "default",
) -> Any:
    if method == "default":
        locations, mode = sampling_locations, "bilinear"
    elif method == "discrete":
        # With a gradient of zeros in place of none, weight decay would shrink the offsets' layer.
        locations, mode = sampling_locations.detach(), "discrete"
    else:
        return NotImplemented
    return in_place_of_fallback(
        value, value_spatial_shapes, locations, attention_weights, num_points_list, mode
    )
