from .._common.aliases import missing_attribute
from ._attention import (
    MultiScaleDeformableAttnFunction,
    deformable_aggregation,
    multi_scale_deformable_attn,
    npu_multi_scale_deformable_attn_function,
)
from ._convolution import (
    DeformConv2dFunction,
    ModulatedDeformConv2dFunction,
    deform_conv2d,
    modulated_deform_conv2d,
)
from ._fusions import npu_add_relu, npu_fused_bias_leaky_relu, npu_max_pool2d

__all__ = [
    "DeformConv2dFunction",
    "ModulatedDeformConv2dFunction",
    "MultiScaleDeformableAttnFunction",
    "deform_conv2d",
    "modulated_deform_conv2d",
    "multi_scale_deformable_attn",
    "npu_add_relu",
    "npu_deformable_aggregation",
    "npu_fused_bias_leaky_relu",
    "npu_max_pool2d",
    "npu_multi_scale_deformable_attn_function",
]

__getattr__ = missing_attribute("mx_driving.fused")

npu_deformable_aggregation = deformable_aggregation
