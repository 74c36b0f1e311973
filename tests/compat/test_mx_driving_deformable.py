"""DrivingSDK's deformable attention, aggregation and convolution."""

import pytest
import torch

import deformable as d
import voxops
from voxops.compat import mx_driving as mx


def test_the_older_module_has_the_same_calls():
    with voxops.compat.install():
        import mx_driving.fused

    assert all(getattr(mx_driving.fused, name) is getattr(mx, name) for name in mx.fused.__all__)


@pytest.mark.parametrize(
    ("attend", "table_type"),
    [
        (mx.multi_scale_deformable_attn, torch.int64),
        (mx.npu_multi_scale_deformable_attn_function, torch.int32),
        (mx.MultiScaleDeformableAttnFunction.apply, torch.float32),
    ],
)
def test_attention(attend, table_type):
    tables = [table.to(table_type) for table in d.TABLES]
    d.assert_same_with_gradients(
        lambda value, *samples: attend(value, *tables, *samples), d.attention, d.attention_inputs()
    )


@pytest.mark.parametrize("autocast", [False, True])
def test_autocast_gives_float32(autocast):
    value, *samples = d.attention_inputs(torch.bfloat16)
    tensors = [tensor.bfloat16() for tensor in d.convolution_inputs()]
    with torch.autocast("cpu", enabled=autocast):
        attended = mx.multi_scale_deformable_attn(value, *d.TABLES, *samples)
        convolved = mx.modulated_deform_conv2d(*tensors, *d.WINDOW, *d.GROUPS)
    assert attended.dtype == convolved.dtype == (torch.float32 if autocast else torch.bfloat16)


def test_the_geometric_kernel_truncates_in_both_passes():
    value, locations, weights = d.attention_inputs()
    pixels = locations * 5
    d.assert_same_with_gradients(
        lambda v, w: mx.geometric_kernel_attention(v, *d.TABLES, pixels, w),
        lambda v, w: d.attention(v, pixels, w, d.picked),
        [value, weights],
    )


@pytest.mark.parametrize("dtype", [torch.int64, torch.float16], ids=str)
def test_the_geometric_kernel_finds_each_pixel_of_a_wide_map(dtype):
    columns = torch.arange(2047.0)
    pixels = torch.stack([columns, 0 * columns], 1).to(dtype).view(1, -1, 1, 1, 1, 2)
    tables, weights = (torch.tensor([[1, 2047]]), torch.tensor([0])), torch.ones(pixels.shape[:5])
    output = mx.geometric_kernel_attention(columns.view(1, -1, 1, 1), *tables, pixels, weights)
    assert torch.equal(output.flatten(), columns)


def test_the_geometric_kernel_does_not_broadcast_locations():
    value, locations, weights = d.attention_inputs()
    with pytest.raises(ValueError, match=r"sampling_locations must have shape .* with L = 2"):
        mx.geometric_kernel_attention(value, *d.TABLES, locations[:, :, :, :1], weights)


@pytest.mark.parametrize("aggregate", [mx.deformable_aggregation, mx.npu_deformable_aggregation])
def test_aggregation(aggregate):
    inputs, tables = d.aggregation_inputs()
    d.assert_same_with_gradients(
        lambda features, *samples: aggregate(features, *tables, *samples), d.aggregation, inputs
    )


@pytest.mark.parametrize("convolve", [mx.deform_conv2d, mx.DeformConv2dFunction.apply])
def test_convolution(convolve):
    input, offset, _, weight, bias = d.convolution_inputs()
    tensors, options = [input, offset, weight], (*d.WINDOW, *d.GROUPS)
    d.assert_same_with_gradients(lambda *t: convolve(*t, *options), d.plain_convolution, tensors)
    expected = convolve(*tensors, *options) + bias[:, None, None]
    torch.testing.assert_close(convolve(*tensors, *options, bias), expected)


@pytest.mark.parametrize(
    "convolve", [mx.modulated_deform_conv2d, mx.ModulatedDeformConv2dFunction.apply]
)
def test_modulated_convolution_adds_its_bias(convolve):
    d.assert_same_with_gradients(
        lambda *t: convolve(*t, *d.WINDOW, *d.GROUPS), d.convolution, d.convolution_inputs()
    )
