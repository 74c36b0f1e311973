"""Small inputs for the deformable operators, and their maths in terms of `F.grid_sample`."""

import itertools

import torch
import torch.nn.functional as F

import support as s

SHAPES = [(3, 5), (4, 2)]
TABLES = torch.tensor(SHAPES), torch.tensor([0, 15])


def attention_inputs(dtype=torch.float32):
    """value, locations and weights. Some locations are off their map."""
    locations = torch.rand(2, 6, 3, 2, 4, 2) * 1.6 - 0.3
    return [t.to(dtype) for t in (torch.randn(2, 23, 3, 5), locations, torch.rand(2, 6, 3, 2, 4))]


def sampled(images, locations, **options):
    """(B, C, H, W) at (B, Q, P, 2), which runs from 0 to 1, to (B, C, Q, P)."""
    return F.grid_sample(images, locations * 2 - 1, **{"align_corners": False, **options})


def attention(value, locations, weights, sample=sampled, counts=None):
    """With `counts` of points for each level, one axis replaces L and P."""
    if counts is None:
        counts = [weights.shape[4]] * len(SHAPES)
        locations, weights = locations.flatten(3, 4), weights.flatten(3)
    maps = value.split([height * width for height, width in SHAPES], 1)
    levels = list(
        zip(SHAPES, maps, locations.split(counts, 3), weights.split(counts, 3), strict=True)
    )
    heads = [
        sum(
            (sample(rows[:, :, m].mT.unflatten(2, shape), at[:, :, m]) * by[:, None, :, m]).sum(3)
            for shape, rows, at, by in levels
        )
        for m in range(value.shape[2])
    ]
    return torch.cat(heads, 1).mT


def picked(images, pixels):
    """As `sampled`, but one pixel at (column, row), truncated and clamped."""
    columns = pixels[..., 0].long().clamp(0, images.shape[3] - 1)
    rows = pixels[..., 1].long().clamp(0, images.shape[2] - 1)
    return torch.stack([image[:, r, c] for image, r, c in zip(images, rows, columns, strict=True)])


def aggregation_inputs():
    """features, locations and weights, and then the tables of two cameras."""
    tensors = torch.randn(2, 46, 6), torch.rand(2, 5, 3, 2, 2) * 1.4 - 0.2
    tables = torch.tensor([SHAPES] * 2), torch.tensor([[0, 15], [23, 38]])
    return [*tensors, torch.rand(2, 5, 3, 2, 2, 3)], tables


def aggregation(features, locations, weights):
    maps, total = iter(features.split([15, 8] * 2, 1)), 0
    for camera, level in itertools.product(range(2), range(2)):
        at = locations[:, :, :, camera]
        samples = sampled(next(maps).mT.unflatten(2, SHAPES[level]), at).movedim(1, 3)
        by_channel = weights[:, :, :, camera, level].repeat_interleave(2, 3)
        total = total + (samples * by_channel * ((at > 0) & (at < 1)).all(3, keepdim=True)).sum(2)
    return total


WINDOW = (2, 1), (1, 0), (1, 2)  # stride, padding and dilation
GROUPS = 2, 3  # of the weight, and of the offsets


def convolution_inputs():
    """input, offset, mask, weight and bias."""
    shapes = (2, 6, 7, 6), (2, 36, 4, 4), (2, 18, 4, 4), (4, 3, 3, 2), (4,)
    return [torch.randn(shape) for shape in shapes]


def convolution(input, offset, mask, weight, bias):
    rows, columns = torch.meshgrid(torch.arange(4) * 2 - 1, torch.arange(4), indexing="ij")
    offset, mask, total = offset.view(2, 3, 3, 2, 2, 4, 4), mask.view(2, 3, 3, 2, 1, 4, 4), 0
    for i, j in itertools.product(range(3), range(2)):
        parts = []
        for group, images in enumerate(input.chunk(3, 1)):
            dy, dx = offset[:, group, i, j].unbind(1)
            at = torch.stack([(columns + 2 * j + dx + 0.5) / 6, (rows + i + dy + 0.5) / 7], 3)
            parts.append(sampled(images, at) * mask[:, group, i, j])
        total = total + F.conv2d(torch.cat(parts, 1), weight[:, :, i, j, None, None], groups=2)
    return total + bias[:, None, None]


def plain_convolution(input, offset, weight):
    return convolution(input, offset, input.new_ones(2, 18, 4, 4), weight, input.new_zeros(4))


def assert_same_with_gradients(function, maths, inputs):
    """`function` in float32, and `maths` in float64."""
    grad = torch.randn(maths(*inputs).shape)
    actual, exact = s.with_gradients(function, inputs, grad), s.in_float64(maths, inputs, grad)
    assert actual[0].is_contiguous()
    torch.testing.assert_close(actual, [t.float() for t in exact], rtol=1e-5, atol=2e-5)
