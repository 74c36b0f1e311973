import math
import re
from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import support as s
from voxops import reference, scatter_reduce

REDUCTIONS = ["sum", "mean", "max", "min"]


def cell_by_cell(features, index, size, reduce):
    """`Tensor.max` along an axis gives a tie, and its gradient, to the first row."""

    def reduced(rows):
        if len(rows) == 0:
            return rows.sum(0)
        result = getattr(rows, reduce)(0)
        return result if torch.is_tensor(result) else result.values

    return torch.stack([reduced(features[index == cell]) for cell in range(size)])


@s.each_isa
@pytest.mark.parametrize("reduce", REDUCTIONS)
@given(st.data(), s.seeds, s.floats, s.index_types, s.channel_counts)
def test_any_shape_and_strides(reduce, data, seed, dtype, index_type, channels):
    torch.manual_seed(seed)
    rows, size = data.draw(st.sampled_from([(60, 9), (1, 3), (700, 2)]))
    trailing = data.draw(st.sampled_from([(channels,), (), (2, channels)]))
    index = s.restrided(data, torch.randint(-1, size, (rows,), dtype=index_type))
    features = s.restrided(data, (torch.randn(rows, *trailing) * 4).round().to(dtype) / 4)
    grad = s.restrided(data, torch.randn(size, *trailing).to(dtype))
    ours, oracle = (
        partial(f, index=index, size=size, reduce=reduce) for f in (scatter_reduce, cell_by_cell)
    )
    s.assert_like_oracle(ours, oracle, [features], grad)


@s.each_isa
@pytest.mark.parametrize("function", [scatter_reduce, reference.scatter_reduce])
@pytest.mark.parametrize(("reduce", "sign"), [("max", 1), ("min", -1)])
def test_who_wins(function, reduce, sign):
    cells = [[-2, -1, -1], [math.inf, math.nan, math.nan], [-math.inf] * 3, [-0.0, 0, -1]]
    features, index = sign * torch.tensor(cells).flatten(), torch.arange(12) // 3
    output, winners = function(features, index, 5, reduce=reduce, return_indices=True)
    assert winners.tolist() == [1, 4, 6, 9, -1]
    s.assert_same_bits(output, torch.cat([features[winners[:4]], torch.zeros(1)]))


@pytest.mark.parametrize(("index", "size"), [([3, -1, 1], 4), ([-1, -1, -1], 0), ([], 0)])
def test_the_size_is_the_largest_index_plus_one(index, size):
    for function in (scatter_reduce, reference.scatter_reduce):
        assert function(torch.ones(len(index), 2), torch.tensor(index).long()).shape == (size, 2)


def test_the_default_size_compiles_whole():
    torch.compiler.reset()
    pool = torch.compile(partial(scatter_reduce, reduce="max"), fullgraph=True, backend="aot_eager")
    features, index = torch.tensor([[1.0], [5], [2]]), torch.tensor([2, 2, 0])
    output, grad = s.with_gradients(lambda rows: pool(rows, index), [features], torch.ones(3, 1))
    assert (output.tolist(), grad.tolist()) == ([[2], [0], [5]], [[0], [1], [1]])


@s.each_isa
@s.each_half
def test_half_types_accumulate_in_float32(dtype):
    ones, index = torch.ones(4096, dtype=dtype), torch.zeros(4096, dtype=torch.int64)
    assert scatter_reduce(ones, index).item() == 4096
    assert scatter_reduce(ones * 32, index, reduce="mean").item() == 32


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"index": torch.tensor([0, 2, 1])}, IndexError, "index must lie in [-1, 2), got 2"),
        ({"index": torch.tensor([0, -2, 1])}, IndexError, "index must lie in [-1, 2), got -2"),
        ({"index": torch.zeros(3, 4).long()}, ValueError, "index must have shape (N,) with N = 3"),
        ({"index": torch.zeros(3), "size": None}, TypeError, "index must be int32 or int64"),
        ({"features": torch.ones(3).long()}, TypeError, "features must be float16, bfloat16,"),
        ({"features": torch.ones(())}, ValueError, "features must have shape (N, ...), got ()"),
        ({"size": -1}, ValueError, "size must not be negative, got -1"),
        (
            {"reduce": "amax"},
            ValueError,
            "reduce must be 'sum', 'mean', 'max' or 'min', got 'amax'",
        ),
        ({"return_indices": True}, ValueError, "reduce must be 'max' or 'min' for return_indices"),
    ],
)
def test_bad_arguments(change, error, message):
    good = {"features": torch.ones(3, 4), "index": torch.tensor([0, 1, 1]), "size": 2}
    with pytest.raises(error, match=f"^scatter_reduce: {re.escape(message)}"):
        scatter_reduce(**good | change)
