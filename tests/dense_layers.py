"""Sparse layers, computed on dense grids by stock PyTorch. Weights are in torch's layout."""

from typing import NamedTuple

import torch
import torch.nn.functional as F

SHAPE = (5, 7, 6)
BATCH = 2


class Rows(NamedTuple):
    features: torch.Tensor
    coords: torch.Tensor
    shape: tuple


def random_rows(channels=3, shape=SHAPE, share=0.2):
    """In float64 and in no order. The features need a gradient."""
    coords = (torch.rand(BATCH, *shape) < share).nonzero()
    features = torch.randn(len(coords), channels, dtype=torch.float64, requires_grad=True)
    return Rows(features, coords[torch.randperm(len(coords))].int(), tuple(shape))


def on_grid(rows, fill=0.0):
    grid = rows.features.new_full((BATCH, *rows.shape, rows.features.shape[1]), fill)
    return grid.index_put(tuple(rows.coords.long().T), rows.features).movedim(-1, 1)


def at(grid, coords):
    return Rows(grid.movedim(1, -1)[tuple(coords.long().T)], coords, tuple(grid.shape[2:]))


def _reached(function, rows, kernel, *args, **options):
    marks = rows._replace(features=torch.ones(len(rows.coords), 1))
    return function(on_grid(marks), torch.ones(1, 1, *kernel), None, *args, **options)[
        :, 0
    ].nonzero()


def _for(rows, name):
    return getattr(F, f"{name}{len(rows.shape)}d")


def regular(rows, weight, bias=None, stride=1, padding=0, dilation=1):
    convolve, window = _for(rows, "conv"), (stride, padding, dilation)
    coords = _reached(convolve, rows, weight.shape[2:], *window)
    return at(convolve(on_grid(rows), weight, bias, *window), coords)


def submanifold(rows, weight, bias=None, dilation=1):
    return at(_for(rows, "conv")(on_grid(rows), weight, bias, 1, "same", dilation), rows.coords)


def transposed(rows, weight, bias=None, stride=1, padding=0):
    convolve = _for(rows, "conv_transpose")
    coords = _reached(convolve, rows, weight.shape[2:], stride, padding)
    return at(convolve(on_grid(rows), weight.transpose(0, 1), bias, stride, padding), coords)


def inverse(rows, earlier, weight, bias=None, stride=1, padding=0, dilation=1):
    """The adjoint of the convolution that led from `earlier`, at its sites."""
    grid = torch.zeros(BATCH, len(weight), *earlier.shape, dtype=weight.dtype, requires_grad=True)
    down = _for(rows, "conv")(grid, weight.transpose(0, 1), None, stride, padding, dilation)
    (up,) = torch.autograd.grad(down, grid, on_grid(rows), create_graph=True)
    result = at(up, earlier.coords)
    return result if bias is None else result._replace(features=result.features + bias)


def max_pool(rows, kernel, stride, padding=0):
    pooled = _for(rows, "max_pool")(on_grid(rows, -torch.inf), kernel, stride, padding)
    return at(pooled, (pooled[:, 0] > -torch.inf).nonzero())


def rows_of(tensor):
    """Of voxops' sparse tensor or another library's."""
    if hasattr(tensor, "coords"):
        return Rows(tensor.features, tensor.coords, tuple(tensor.shape))
    return Rows(tensor.features, tensor.indices, tuple(tensor.spatial_shape))


def assert_rows(tensor, expected, leaves=()):
    """The same sites in the same order, the same features, and the same gradients of `leaves`."""
    actual = rows_of(tensor)
    assert (actual.shape, actual.coords.tolist()) == (expected.shape, expected.coords.tolist())
    assert len(actual.coords) > 0
    torch.testing.assert_close(actual.features, expected.features, rtol=1e-12, atol=1e-12)
    if leaves:
        grad = torch.randn_like(expected.features)
        gradients = (
            torch.autograd.grad(rows.features, leaves, grad, retain_graph=True)
            for rows in (actual, expected)
        )
        torch.testing.assert_close(*gradients, rtol=1e-12, atol=1e-12)
