"""Sparse tensors as the dense grids that stock PyTorch convolves, and random windows on them."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from hypothesis import strategies as st

SAMPLES = 3


def random_sites(shape, share=0.3, dtype=torch.int64):
    """In no order, and at least one. The middle sample is empty."""
    active = torch.rand(SAMPLES, *shape) < share
    active[1] = False
    active.view(-1)[-1] = True
    coords = active.nonzero()
    return coords[torch.randperm(len(coords))].to(dtype)


def to_dense(features, coords, shape, fill=0.0):
    grid = features.new_full((SAMPLES, *shape, features.shape[1]), fill)
    return grid.index_put(coords.long().unbind(1), features).movedim(-1, 1)


def at_sites(dense, coords):
    return dense.movedim(1, -1)[coords.long().unbind(1)]


@dataclass
class Window:
    shape: tuple
    kernel_size: tuple
    stride: tuple
    padding: tuple
    dilation: tuple
    submanifold: bool = False

    def stock(self, name):
        return getattr(F, f"{name}{len(self.shape)}d")

    def convolve(self, dense, weight, bias=None):
        padding = "same" if self.submanifold else self.padding
        return self.stock("conv")(dense, weight, bias, self.stride, padding, self.dilation)


@st.composite
def windows(draw, submanifold=False):
    def per_axis(*options):
        return tuple(draw(st.sampled_from(options)) for _ in range(axes))

    axes = draw(st.sampled_from([3, 2, 1]))
    kernel = per_axis(3, 1, 5) if submanifold else per_axis(3, 1, 2, 4)
    stride = per_axis(1) if submanifold else per_axis(2, 1, 3)
    padding, dilation = per_axis(1, 0, 2), per_axis(1, 2)
    spans = (d * (k - 1) + 1 - 2 * p for k, p, d in zip(kernel, padding, dilation, strict=True))
    more = per_axis(math.ceil(12 / axes), 0, 1)
    shape = tuple(max(span, 1) + extra for span, extra in zip(spans, more, strict=True))
    return Window(shape, kernel, stride, padding, dilation, submanifold)


any_window = st.one_of(windows(), windows(submanifold=True))
