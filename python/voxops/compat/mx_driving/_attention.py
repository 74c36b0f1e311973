"""Deformable attention and its relatives. DrivingSDK casts their tables from any type."""

from torch import Tensor

from ..._checks import Check
from ..._torch.autocast import type_under_autocast
from ...ops.sampling.deformable_aggregation import deformable_aggregation as _aggregate
from ...ops.sampling.deformable_attention import deformable_attention
from .._common.attention import locations_of_pixels
from .._common.casts import as_indices


def multi_scale_deformable_attn(
    value: Tensor,
    value_spatial_shapes: Tensor,
    value_level_start_index: Tensor,
    sampling_locations: Tensor,
    attention_weights: Tensor,
) -> Tensor:
    """`voxops.deformable_attention`, in float32 under autocast."""
    check = Check("multi_scale_deformable_attn")
    check.tensors(value=value)
    shapes, starts = _as_tables(check, value_spatial_shapes, value_level_start_index)
    value = value.to(type_under_autocast(value))
    return deformable_attention(value, shapes, sampling_locations, attention_weights, starts=starts)


def npu_multi_scale_deformable_attn_function(
    value: Tensor, shape: Tensor, offset: Tensor, locations: Tensor, weight: Tensor
) -> Tensor:
    """`multi_scale_deformable_attn`, under its older name and keywords."""
    return multi_scale_deformable_attn(value, shape, offset, locations, weight)


class MultiScaleDeformableAttnFunction:
    """Has only the `apply` of DrivingSDK's `autograd.Function`."""

    apply = staticmethod(multi_scale_deformable_attn)


def geometric_kernel_attention(
    value: Tensor,
    spatial_shapes: Tensor,
    level_start_index: Tensor,
    sampling_locations: Tensor,
    attention_weights: Tensor,
) -> Tensor:
    """Attention whose samples are whole pixels, as (column, row), truncated and clamped."""
    check = Check("geometric_kernel_attention")
    shapes, starts = _as_tables(check, spatial_shapes, level_start_index)
    samples = locations_of_pixels(check, sampling_locations, shapes), attention_weights
    return deformable_attention(value, shapes, *samples, starts=starts, mode="discrete")


def deformable_aggregation(
    mc_ms_feat: Tensor,
    spatial_shape: Tensor,
    scale_start_index: Tensor,
    sampling_location: Tensor,
    weights: Tensor,
) -> Tensor:
    """`voxops.deformable_aggregation`."""
    tables = _as_tables(Check("deformable_aggregation"), spatial_shape, scale_start_index)
    return _aggregate(mc_ms_feat, *tables, sampling_location, weights)


def _as_tables(check: Check, shapes: Tensor, starts: Tensor) -> tuple[Tensor, Tensor]:
    check.tensors(shapes=shapes)
    check.tensors(starts=starts)
    return as_indices(shapes), as_indices(starts)
