"""DrivingSDK's elementwise calls and losses, against their formulas."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from voxops.compat import mx_driving as mx


def leaves(*shapes):
    return [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]


def assert_same_with_gradients(ours, theirs, inputs):
    assert_close(ours, theirs)
    grad = torch.randn_like(ours)
    assert_close(*(torch.autograd.grad(result, inputs, grad) for result in (ours, theirs)))


def leaky(x):
    return x.clamp(min=0) + 0.2 * x.clamp(max=0)


ROWS = torch.tensor([2, 0, 2], dtype=torch.int32)


@pytest.mark.parametrize(
    ("call", "formula", "shapes"),
    [
        (mx.npu_add_relu, lambda x, y: (x + y).clamp(min=0), [(3, 4), (3, 4)]),
        (mx.hypot, lambda x, y: (x * x + y * y).sqrt(), [(3, 1), (4,)]),
        (mx.npu_batch_matmul, lambda a, b: (a * b.mT).sum(-1, True), [(2, 1, 4, 4), (2, 5, 4, 1)]),
        (lambda x: mx.npu_index_select(x, 0, ROWS), lambda x: x[[2, 0, 2]], [(3, 4)]),
        (
            mx.npu_fused_bias_leaky_relu,
            lambda x, bias: math.sqrt(2) * leaky(x + bias[:, None, None]),
            [(2, 3, 3, 3), (3,)],
        ),
        (
            lambda x: mx.npu_max_pool2d(x, 3, 2, 1),
            lambda x: F.pad(x, [1] * 4, value=-99).unfold(2, 3, 2).unfold(3, 3, 2).amax((4, 5)),
            [(2, 3, 5, 6)],
        ),
    ],
)
def test_fusions(call, formula, shapes):
    inputs = leaves(*shapes)
    assert_same_with_gradients(call(*inputs), formula(*inputs), inputs)


def test_unique_is_flat_and_ascending():
    assert mx.npu_unique(torch.tensor([[3, -1], [3, 0]])).tolist() == [-1, 0, 3]


def test_image_sampling_does_not_align_corners_by_default():
    image, grid = torch.tensor([[[[4.0, 8]]]]), torch.tensor([[[[-0.5, 0], [0, 0], [1, 0]]]])
    assert mx.grid_sampler2d_v2(image, grid).flatten().tolist() == [4, 6, 4]
    assert mx.grid_sampler2d_v2(image, grid, "bilinear", "border").flatten().tolist() == [4, 6, 8]
    assert mx.grid_sampler2d_v2(image, grid, align_corners=True).flatten().tolist() == [5, 6, 8]


@pytest.mark.parametrize(
    ("unsigned", "narrow", "lowest", "highest"),
    [(False, True, -3, 3), (False, False, -4, 3), (True, True, -7, 7)],
)
def test_quantization_picks_the_nearest_level(unsigned, narrow, lowest, highest):
    x, amax = torch.randn(2, 3, 50) * 2, torch.tensor([0.5, 1, 3])

    def nearest(values, top):
        levels = torch.arange(lowest, highest + 1) * top / highest
        return levels[(values[..., None] - levels).abs().argmin(-1)]

    options = 3, unsigned, narrow
    by_axis = torch.stack([nearest(x[:, i], amax[i]) for i in range(3)], 1)
    for axis in (1, -2):
        assert_close(mx.npu_fake_tensor_quant_with_axis(x, amax, axis, *options), by_axis)
    expected = nearest(x, amax[2])
    assert_close(mx.npu_fake_tensor_quant(x, amax[2], *options), expected)
    assert mx.npu_fake_tensor_quant_inplace(x, amax[2:], *options) is x
    assert_close(x, expected)


def test_quantization_keeps_a_channel_of_zeros():
    assert mx.npu_fake_tensor_quant(torch.zeros(2), torch.tensor(0.0)).tolist() == [0, 0]


def focal_losses(logits, target, gamma, alpha, weight):
    p, positive = logits.sigmoid(), F.one_hot(target, 5)[:, :4].bool()
    losses = torch.where(
        positive, -alpha * (1 - p) ** gamma * p.log(), -(1 - alpha) * p**gamma * (1 - p).log()
    )
    return losses * torch.tensor([*weight.tolist(), 1], dtype=p.dtype)[target, None]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("gamma", "alpha"), [(2, 0.25), (0, 0.5), (0.5, 0.9)])
def test_focal_loss(weighted, gamma, alpha):
    (logits,), target = leaves((10, 4)), torch.arange(10) % 5
    weight = torch.rand(4).double() if weighted else None

    def expected():
        return focal_losses(logits, target, gamma, alpha, weight if weighted else torch.ones(4))

    for name, reduce in {
        "none": torch.clone,
        "sum": torch.sum,
        "mean": lambda x: x.sum() / 10,
    }.items():
        ours = mx.sigmoid_focal_loss(logits, target, gamma, alpha, weight, name)
        assert_same_with_gradients(ours, reduce(expected()), logits)

    inputs, out = (
        (logits, target, weight if weighted else torch.empty(0)),
        torch.empty(10, 4).double(),
    )
    mx._C.sigmoid_focal_loss(*inputs, out, gamma, alpha)
    assert_close(out, expected())
    mx._C.sigmoid_focal_loss_backward(*inputs, out, gamma, alpha)
    assert_close(out, *torch.autograd.grad(expected().sum(), logits))


def test_focal_loss_of_confident_mistakes_grows_with_the_logit():
    logits = torch.tensor([[-200.0, 20]], requires_grad=True)
    losses = mx.sigmoid_focal_loss(logits, torch.tensor([0]), reduction="none")
    assert_close(losses, torch.tensor([[50.0, 15]]))
    assert_close(torch.autograd.grad(losses.sum(), logits)[0], torch.tensor([[-0.25, 0.75]]))


def test_focal_loss_reads_no_value():
    logits, target = torch.empty(3, 4, device="meta"), torch.empty(3, device="meta").long()
    assert mx.sigmoid_focal_loss(logits, target, 2, 0.25, logits[0], "none").shape == (3, 4)


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64], ids=str)
def test_graph_softmax(dtype):
    (src,), index = leaves((40, 3)), torch.randint(5, (40,), dtype=dtype) * 1000
    shifted = src + index[:, None]  # which would overflow, but for each group's own maximum
    same = (index[:, None] == index)[..., None]
    expected = src.exp() / (src.exp() * same).sum(1)
    assert_same_with_gradients(mx.graph_softmax(shifted, index), expected, src)
    assert mx.graph_softmax(src[:0], index[:0]).shape == (0, 3)


def test_assign_score_withk():
    inputs = scores, points, centers = leaves((2, 5, 3, 4), (2, 7, 4, 6), (2, 7, 4, 6))
    index, batch = torch.randint(7, (2, 5, 3)), torch.arange(2)[:, None, None]
    offsets = points[batch, index] - centers[batch, index[..., :1]]
    expected = torch.einsum("bpkm,bpkmo->bopk", scores, offsets)
    assert_same_with_gradients(mx.assign_score_withk(*inputs, index, "sum"), expected, inputs)


def test_assign_score_withk_keeps_the_digits_of_a_small_difference():
    scores, (points, centers) = torch.rand(1, 4, 3, 1000), torch.rand(2, 1, 5, 1000, 2) + 4
    index = torch.randint(5, (1, 4, 3))
    offsets = points[0, index].double() - centers[0, index[..., :1]]
    expected = torch.einsum("bpkm,bpkmo->bopk", scores.double(), offsets)
    ours = mx.assign_score_withk(scores, points, centers, index, "sum")
    assert_close(ours.double(), expected, rtol=0, atol=1e-4)


ONES = torch.ones(2, 3)


@pytest.mark.parametrize(
    ("call", "arguments", "error", "message"),
    [
        (mx.npu_fused_bias_leaky_relu, (ONES, ONES[:, 0]), ValueError, "C = 2, got \\(2, 3\\)"),
        (mx.npu_fake_tensor_quant, (ONES, ONES), ValueError, "amax must have one element"),
        (mx.npu_fake_tensor_quant, (ONES, ONES[0, 0], 1), ValueError, "num_bits must leave"),
        (mx.npu_fake_tensor_quant_with_axis, (ONES, ONES[0], 0), ValueError, "have 2 elements"),
        (mx.npu_fake_tensor_quant_with_axis, (ONES, ONES[0], 2), IndexError, "one of 2 axes"),
        (mx.sigmoid_focal_loss, (ONES, ROWS), ValueError, "target must have shape \\(2,\\)"),
        (mx.sigmoid_focal_loss, (ONES, ONES[:, 0]), TypeError, "target must be int32 or int64"),
        (mx.graph_softmax, (ONES.T, ROWS - 1), IndexError, "index must not be negative, got -1"),
        (mx.graph_softmax, (np.ones(3), ROWS), TypeError, "torch.from_numpy"),
    ],
)
def test_bad_arguments_are_named(call, arguments, error, message):
    with pytest.raises(error, match=message):
        call(*arguments)
