"""mmcv's deformable attention and convolution."""

import pickle
from importlib import import_module

import pytest
import torch
from torch._subclasses import FakeTensorMode

import deformable as d
import toy_mmcv
from voxops.compat import install

ATTENTION = "mmcv.ops.multi_scale_deform_attn"


def attention_calls():
    """Each takes value, locations and weights."""
    detector, module = import_module("toy_detector"), import_module(ATTENTION)
    function = module.MultiScaleDeformableAttnFunction
    return [
        lambda v, *samples: detector.multi_scale_deformable_attn_pytorch(v, d.TABLES[0], *samples),
        lambda v, *samples: module.MultiScaleDeformableAttention(v, d.SHAPES, *samples),
        lambda v, *samples: function.apply(v, *d.TABLES, *samples, 64),
        lambda v, *samples: detector.Attention.apply(v, *d.TABLES, *samples),
    ]


@pytest.mark.usefixtures("ops")
@pytest.mark.parametrize("call", range(4), ids=["fallback", "layer", "function", "kernels"])
def test_attention(call):
    d.assert_same_with_gradients(attention_calls()[call], d.attention, d.attention_inputs())


@pytest.mark.parametrize("earlier", ["sys", "mmcv._ext", "mmcv.ops", "toy_detector"])
def test_any_import_order_works_and_is_undone(tmp_path, earlier):
    inputs, tensors = d.attention_inputs(), d.convolution_inputs()
    options = *d.WINDOW, *d.GROUPS
    with toy_mmcv.on_path(tmp_path, cuda_version="12.8"):
        import_module(earlier)
        with install():
            calls, detector = attention_calls(), import_module("toy_detector")
            for call in calls:
                torch.testing.assert_close(call(*inputs), d.attention(*inputs))
            assert detector.modulated_deform_conv2d(*tensors, *options).shape == (2, 4, 4, 4)
        assert [call(*inputs) for call in calls] == ["their fallback"] * 2 + ["theirs"] * 2
        assert detector.modulated_deform_conv2d(*tensors, *options) == "theirs"
        assert "apply" not in vars(import_module(ATTENTION).MultiScaleDeformableAttnFunction)


@pytest.mark.parametrize(("cuda_version", "is_theirs"), [("12.8", True), (None, False)])
def test_a_compiled_cuda_kernel_stays(tmp_path, cuda_version, is_theirs):
    def on_cuda(tensors):
        return [torch.empty(t.shape, dtype=t.dtype, device="cuda") for t in tensors]

    tensors, (value, *samples) = d.convolution_inputs(), d.attention_inputs()
    with toy_mmcv.on_path(tmp_path, cuda_version), install():
        ops, function = import_module("mmcv.ops"), import_module(ATTENTION)
        with FakeTensorMode():
            inputs = on_cuda([value, *d.TABLES, *samples])
            results = [
                function.MultiScaleDeformableAttnFunction.apply(*inputs, 64),
                import_module("mmcv._ext").ms_deform_attn_forward(*inputs, im2col_step=64),
                ops.ModulatedDeformConv2d(*on_cuda(tensors), *d.WINDOW, *d.GROUPS),
            ]
    assert [isinstance(result, str) for result in results] == [is_theirs] * 3


@pytest.mark.usefixtures("ops")
def test_the_fallback_stays_where_there_is_no_kernel():
    assert attention_calls()[0](*(t.to("meta") for t in d.attention_inputs())) == "their fallback"


@pytest.mark.usefixtures("ops")
def test_the_starts_are_read():
    value, *samples = d.attention_inputs()
    swapped = value.roll(8, 1), d.TABLES[0], torch.tensor([8, 0]), *samples
    actual = import_module("mmcv._ext").ms_deform_attn_forward(*swapped, im2col_step=1)
    torch.testing.assert_close(actual, d.attention(value, *samples))


@pytest.mark.usefixtures("ops")
def test_locations_keep_their_type_beside_half_values():
    value, *samples = d.attention_inputs()
    expected = d.attention(value.bfloat16().float(), *samples).bfloat16()
    for call in attention_calls()[2:]:
        leaves = [t.detach().requires_grad_() for t in (value.bfloat16(), *samples)]
        torch.testing.assert_close(output := call(*leaves), expected)
        output.sum().backward()


@pytest.mark.usefixtures("ops")
def test_a_bad_buffer_is_refused_before_any_is_filled():
    value, *samples = inputs = d.attention_inputs()
    buffers = [torch.zeros_like(t) for t in (*inputs[:2], inputs[2][:1])]
    arguments = value, *d.TABLES, *samples, torch.ones(2, 6, 15), *buffers
    with pytest.raises(ValueError, match=r"grad_attn_weight must have shape \(2, 6, 3, 2, 4\)"):
        import_module("mmcv._ext").ms_deform_attn_backward(*arguments, im2col_step=64)
    assert not any(buffer.any() for buffer in buffers)


@pytest.mark.usefixtures("ops")
def test_a_subclass_keeps_its_own_forward():
    class Doubled(import_module(ATTENTION).MultiScaleDeformableAttnFunction):
        @staticmethod
        def forward(ctx, value):
            return 2 * value

    assert Doubled.apply(torch.ones(1)).tolist() == [2]


def test_replacements_can_be_pickled(ops):
    fallback = import_module(ATTENTION).multi_scale_deformable_attn_pytorch
    for function in (fallback, ops.deform_conv2d, ops.modulated_deform_conv2d):
        assert pickle.loads(pickle.dumps(function)) is function


def test_convolution(ops):
    input, offset, _, weight, _ = d.convolution_inputs()
    for call in (ops.DeformConv2d, ops.deform_conv.DeformConv2dFunction.apply):
        d.assert_same_with_gradients(
            lambda *tensors, call=call: call(*tensors, *d.WINDOW, *d.GROUPS, False, 32),
            d.plain_convolution,
            [input, offset, weight],
        )


def test_modulated_convolution(ops):
    function = ops.modulated_deform_conv.ModulatedDeformConv2dFunction
    for call in (ops.ModulatedDeformConv2d, function.apply):
        d.assert_same_with_gradients(
            lambda *tensors, call=call: call(*tensors, *d.WINDOW, *d.GROUPS),
            d.convolution,
            d.convolution_inputs(),
        )


def test_larger_maps_are_read_from_their_first_values(ops):
    def maths(input, offset, mask, *others):
        maps = (t.view(2, -1)[:, : t.shape[1] * 16].reshape(2, -1, 4, 4) for t in (offset, mask))
        return d.convolution(input, *maps, *others)

    inputs = d.convolution_inputs()
    inputs[1:3] = torch.randn(2, 36, 7, 8), torch.randn(2, 18, 7, 8)
    d.assert_same_with_gradients(
        lambda *tensors: ops.modulated_deform_conv2d(*tensors, *d.WINDOW, *d.GROUPS), maths, inputs
    )


def test_convolutions_have_the_offsets_type(ops):
    input, offset, mask, weight, bias = d.convolution_inputs()
    offset, options = offset.bfloat16(), (*d.WINDOW, *d.GROUPS)
    assert ops.deform_conv2d(input, offset, weight, *options).dtype == torch.bfloat16
    output = ops.modulated_deform_conv2d(input, offset, mask, weight, bias, *options)
    assert output.dtype == torch.bfloat16


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((*d.WINDOW, 1, 3), "groups must split the input's 6 channels into the weight's 3 each"),
        ((*d.WINDOW, 2, 1), "offset must have 12 channels for 1 deformable groups, got 36"),
        ((1, 3, 1, *d.GROUPS), r"offset must have shape .* Ho = 11, Wo = 11"),
        ((0, 1, 1, *d.GROUPS), "stride must be two integers of 1 or more"),
    ],
)
def test_options_that_contradict_the_tensors_are_refused(ops, options, message):
    with pytest.raises(ValueError, match=message):
        ops.modulated_deform_conv2d(*d.convolution_inputs(), *options)
