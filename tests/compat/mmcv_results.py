"""Small inputs and exact results, for the tests of mmcv's operators."""

import math

import torch

SCAN = torch.tensor([[2.5, 1.5, 0.5, 7], [9, 0, 0, 8], [0.5, 0.5, 1.5, 9], [2.1, 1.1, 0.1, 10]])
GRID = [1, 1, 1], [0, 0, 0, 3, 2, 2]
DIAGONAL = torch.tensor([[0, 0, 8, 1, math.pi / 4], [2, 2, 2, 0.5, math.pi / 4]])


def on_line(*xs):
    return torch.tensor([[x, 0.0, 0.0] for x in xs])


def ints(values):
    return torch.tensor(values, dtype=torch.int32)


def assert_is(actual, expected):
    """In type and strides too."""
    expected = expected if isinstance(expected, torch.Tensor) else torch.tensor(expected)
    torch.testing.assert_close(actual, expected, check_stride=True)
