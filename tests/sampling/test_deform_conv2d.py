import itertools
import math
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

import support as s
from benchmarks.memory import peak_bytes
from voxops import _core, deform_conv2d, reference
from voxops.ops.sampling import _columns


def by_grid_sample(stride, padding, dilation, input, offset, weight, bias, mask):
    """A 1 x 1 convolution of each tap's samples."""
    (batches, channels, *size), (height, width) = input.shape, offset.shape[2:]
    taps = list(itertools.product(*map(range, weight.shape[2:])))
    shifts = offset.reshape(-1, len(taps), 2, height, width)  # each offset group is an image
    images, masks = (
        input.reshape(len(shifts), -1, *size),
        mask.reshape(len(shifts), -1, 1, height, width),
    )
    places = torch.meshgrid(torch.arange(height), torch.arange(width), indexing="ij")
    output = bias[:, None, None]
    for t, tap in enumerate(taps):
        y, x = (
            (2 * (places[a] * stride[a] - padding[a] + tap[a] * dilation[a] + shifts[:, t, a]) + 1)
            / size[a]
            - 1
            for a in range(2)
        )
        samples = F.grid_sample(images, torch.stack([x, y], 3), align_corners=False) * masks[:, t]
        filters = weight[:, :, tap[0], tap[1], None, None]
        output = output + F.conv2d(
            samples.view(batches, channels, height, width),
            filters,
            groups=channels // weight.shape[1],
        )
    return output


def with_window(function, *window):
    return lambda *tensors: function(*tensors[:4], *window, tensors[4])


def layer(batches, channels, outputs, size, kernel, groups, offset_groups, window):
    """Its five tensors, and a gradient. Any float type holds the offsets, and none is whole."""
    shape = F.conv2d(torch.zeros(1, 1, *size), torch.zeros(1, 1, *kernel), None, *window).shape[2:]
    taps = offset_groups * math.prod(kernel)
    tensors = (
        torch.randn(batches, channels, *size),
        (2 * torch.randint(-20, 20, (batches, 2 * taps, *shape)) + 1) / 16,
        torch.randn(outputs, channels // groups, *kernel),
        torch.randn(outputs),
        torch.rand(batches, taps, *shape),
    )
    return tensors, torch.randn(batches, outputs, *shape)


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


@s.each_isa
@given(
    st.data(),
    s.seeds,
    s.floats,
    pairs(5, 9),
    pairs(1, 3),
    pairs(1, 3),
    st.tuples(pairs(1, 3), pairs(0, 2), pairs(1, 2)),
)
def test_any_shape_and_strides(data, seed, dtype, size, kernel, groups, window):
    torch.manual_seed(seed)
    channels = math.lcm(*groups) * data.draw(st.sampled_from([1, 3, 8, 17]))
    tensors, grad = layer(2, channels, 2 * groups[0], size, kernel, *groups, window)
    *tensors, grad = (s.restrided(data, tensor.to(dtype)) for tensor in (*tensors, grad))
    for function in (deform_conv2d, reference.deform_conv2d):
        s.assert_like_oracle(
            with_window(function, *window),
            partial(by_grid_sample, *window),
            tensors,
            grad,
            noise=16,
        )


def test_without_offsets_it_is_a_convolution():
    input, weight = torch.randn(2, 6, 9, 8), torch.randn(4, 3, 3, 2)
    expected = F.conv2d(input, weight, None, 2, 1, 1, 2)
    actual = deform_conv2d(input, torch.zeros(2, 12, 5, 5), weight, stride=2, padding=1)
    torch.testing.assert_close(actual, expected)


SAME = (1, 1), (1, 1), (1, 1)


@pytest.mark.parametrize("pixels", [1, 13, 65], ids="{} pixels to a tile".format)
def test_tiles_may_cut_an_image_or_hold_several(monkeypatch, pixels):
    monkeypatch.setattr(
        _columns, "VALUES_PER_TILE", dict.fromkeys(["cpu", "cuda"], pixels * (4 * 9 + 6))
    )
    tensors, grad = layer(3, 4, 6, (5, 6), (3, 3), 2, 2, SAME)
    s.assert_like_oracle(
        with_window(deform_conv2d, *SAME), partial(by_grid_sample, *SAME), tensors, grad
    )


@pytest.mark.parametrize(
    ("channels", "outputs", "size"),
    [(3, 5, (5, 8)), (40, 270, (17, 19))],
    ids=["one block", "several"],
)
def test_bits_do_not_depend_on_threads_as_those_of_torchs_products_do(channels, outputs, size):
    tensors, grad = layer(1, channels, outputs, size, (3, 3), 1, 1, SAME)
    ours = with_window(deform_conv2d, *SAME)
    s.assert_independent_of_threads(partial(s.with_gradients, ours, tensors, grad))
    s.assert_like_oracle(ours, partial(by_grid_sample, *SAME), tensors, grad, noise=16)


def test_only_a_tiles_columns_are_stored(monkeypatch):
    """All of them would take 25 times the input's memory."""
    monkeypatch.setitem(_columns.VALUES_PER_TILE, "cpu", 1 << 18)
    window = (1, 1), (2, 2), (1, 1)
    tensors, grad = layer(1, 128, 2, (48, 48), (5, 5), 1, 1, window)
    job = partial(s.with_gradients, with_window(deform_conv2d, *window), tensors, grad)
    assert peak_bytes(job) < 8 * tensors[0].nbytes


def test_an_error_on_another_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        _core.run_tasks(9, lambda index: 1 / (8 - index))


def test_a_tap_whose_offset_is_not_finite_adds_nothing():
    (input, offset, weight, bias, mask), grad = layer(2, 4, 3, (5, 6), (3, 3), 1, 2, SAME)
    wild = s.sprinkled(offset, s.NON_FINITE, 0.1)
    ours = with_window(deform_conv2d, *SAME)
    far = wild.where(wild.isfinite(), 99)
    actual, expected = (
        s.with_gradients(ours, (input, o, weight, bias, mask), grad) for o in (wild, far)
    )
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"input": torch.zeros(4, 5, 6)}, ValueError, r"input must have shape \(B, C, H, W\)"),
        (
            {"input": torch.zeros(1, 4, 1, 6)},
            ValueError,
            "input must hold a kernel that spans 3 pixels",
        ),
        (
            {"weight": torch.zeros(2, 3, 3, 3)},
            ValueError,
            r"weight must .* with C = 4, got \(2, 3, 3, 3\)",
        ),
        ({"weight": torch.zeros(3, 2, 3, 3)}, ValueError, "weight must .* groups that divide O"),
        ({"weight": torch.zeros(2, 4, 0, 3)}, ValueError, "weight must .* with some taps"),
        ({"bias": torch.zeros(3)}, ValueError, r"bias must have shape \(2,\), got \(3,\)"),
        (
            {"offset": torch.zeros(1, 18, 5, 6)},
            ValueError,
            r"offset must .*\(B, G \* 18, Ho, Wo\) with B = 1, Ho = 3, Wo = 4",
        ),
        ({"offset": torch.zeros(1, 27, 3, 4)}, ValueError, r"offset must have shape \(B, G \* 18"),
        (
            {"offset": torch.zeros(1, 54, 3, 4)},
            ValueError,
            "offset must have groups that divide the 4 channels, got 3",
        ),
        ({"mask": torch.zeros(1, 18, 3, 4)}, ValueError, r"mask must have shape \(1, 9, 3, 4\)"),
        ({"stride": 0}, ValueError, r"stride must be two integers of 1 or more, got \(0, 0\)"),
        ({"padding": "same"}, TypeError, "padding must be an integer, got 'same'"),
        ({"dilation": (1, 1, 1)}, ValueError, "dilation must have two sizes"),
    ],
)
def test_bad_arguments_are_named(changes, error, message):
    arguments = {
        "input": torch.zeros(1, 4, 5, 6),
        "offset": torch.zeros(1, 18, 3, 4),
        "weight": torch.zeros(2, 4, 3, 3),
    }
    with pytest.raises(error, match=f"^deform_conv2d: {message}"):
        deform_conv2d(**arguments | changes)
