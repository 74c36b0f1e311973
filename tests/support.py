"""What the operators' tests share."""

import math

import pytest
import torch
from hypothesis import strategies as st

FLOATS = [torch.float32, torch.float64, torch.float16, torch.bfloat16]
HALVES = FLOATS[2:]
NON_FINITE = [math.nan, math.inf, -math.inf]

each_float = pytest.mark.parametrize("dtype", FLOATS, ids=str)
each_half = pytest.mark.parametrize("dtype", HALVES, ids=str)
each_isa = pytest.mark.usefixtures("isa")

floats = st.sampled_from(FLOATS)
index_types = st.sampled_from([torch.int32, torch.int64])
seeds = st.integers(0, 2**31)
# Around every vector and block width.
channel_counts = st.sampled_from([1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 23, 32, 37, 67])


def stored_as(tensor, order):
    """The same values, with the axes in `order` in memory, outermost first."""
    return tensor.permute(order).contiguous().permute(torch.tensor(order).argsort().tolist())


def channels_last(tensor):
    return stored_as(tensor, [0, *range(2, tensor.ndim), 1][: tensor.ndim])


def spaced(tensor, axis, step, margin):
    """The same values as a slice of a larger tensor, whose other elements are poison."""
    shape = list(tensor.shape)
    shape[axis] = shape[axis] * step + margin
    whole = tensor.new_full(shape, math.nan if tensor.is_floating_point() else 10**9)
    return whole[(slice(None),) * axis + (slice(margin, None, step),)].copy_(tensor)


def restrided(data, tensor):
    """The same values in a layout that Hypothesis draws."""
    kind = data.draw(st.sampled_from(["contiguous", "channels_last", "permuted", "spaced"]))
    if kind == "channels_last":
        return channels_last(tensor)
    if kind == "permuted":
        return stored_as(tensor, data.draw(st.permutations(range(tensor.ndim))))
    if kind == "spaced":
        return spaced(
            tensor,
            *data.draw(
                st.tuples(st.integers(0, tensor.ndim - 1), st.integers(1, 3), st.integers(0, 2))
            ),
        )
    return tensor


def sprinkled(tensor, values, share=0.05):
    picks = torch.tensor(values, dtype=torch.float64)[torch.randint(len(values), tensor.shape)]
    return torch.where(torch.rand(tensor.shape) < share, picks.to(tensor.dtype), tensor)


def with_gradients(function, inputs, grad):
    """`function(*inputs)`, then its gradient with respect to each."""
    leaves = [t.detach().requires_grad_() for t in inputs]
    output = function(*leaves)
    return output.detach(), *torch.autograd.grad(output, leaves, grad)


def in_float64(function, inputs, grad):
    return with_gradients(
        function, [t.double().contiguous() for t in inputs], grad.double().contiguous()
    )


def assert_rounded_once(actual, exact, noise=8, scale=None):
    """`actual` is `exact` rounded to its type, but for `noise` epsilons of the type that it was
    computed in, relative to `scale` or else the largest value."""
    if scale is None:
        scale = exact.nan_to_num(0, 0, 0).abs().max().item() if exact.numel() else 0
    stored, computed = (
        torch.finfo(actual.dtype),
        torch.finfo(torch.promote_types(actual.dtype, torch.float32)),
    )
    atol = noise * computed.eps * scale + stored.smallest_normal * stored.eps / 2
    torch.testing.assert_close(
        actual.double(), exact, rtol=stored.eps / 2, atol=atol, equal_nan=True
    )


def assert_same_bits(actual, expected):
    """Equal, zeros' signs included. Any NaN equals any other."""
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)
    assert torch.equal(actual.signbit() | actual.isnan(), expected.signbit() | expected.isnan())


def assert_independent_of_threads(job):
    before = torch.get_num_threads()
    try:
        runs = []
        for threads in (1, 2, 3, 64):
            torch.set_num_threads(threads)
            runs.append(job())
    finally:
        torch.set_num_threads(before)
    for run in runs[1:]:
        for actual, expected in zip(run, runs[0], strict=True):
            assert_same_bits(actual, expected)


def assert_like_oracle(function, oracle, inputs, grad, noise=8):
    """The result and every gradient are the oracle's in float64, rounded once."""
    results = with_gradients(function, inputs, grad)
    assert [result.dtype for result in results] == [grad.dtype, *(t.dtype for t in inputs)]
    for result, exact in zip(results, in_float64(oracle, inputs, grad), strict=True):
        assert_rounded_once(result, exact, noise, max(exact.abs().max().item(), 1))
