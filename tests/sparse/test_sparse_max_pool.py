import math
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

import support as s
from dense_grids import any_window, at_sites, random_sites, to_dense
from voxops import sparse_max_pool, sparse_plan


@s.each_isa
@given(st.data(), any_window, s.seeds, s.floats, s.channel_counts)
def test_equals_dense_pooling_of_a_grid_of_minus_infinity(data, window, seed, dtype, channels):
    """Values tie often, and torch too gives a tie to the first tap."""
    torch.manual_seed(seed)
    coords = random_sites(window.shape)
    plan = sparse_plan(coords, **vars(window))
    steps = zip(window.kernel_size, window.dilation, strict=True)
    padding = [k // 2 * d for k, d in steps] if window.submanifold else window.padding

    def dense(features):
        grid = to_dense(features, coords, window.shape, -math.inf)
        grid = F.pad(grid, [side for side in padding[::-1] for _ in range(2)], value=-math.inf)
        pool = window.stock("max_pool")
        return at_sites(
            pool(grid, window.kernel_size, window.stride, 0, window.dilation), plan.coords
        )

    features = s.restrided(data, torch.randint(-4, 3, (len(coords), channels)).to(dtype))
    grad = s.restrided(data, torch.randn(len(plan.coords), channels).to(dtype))
    if len(plan.coords) > 0:
        s.assert_like_oracle(partial(sparse_max_pool, plan=plan), dense, [features], grad)


@s.each_isa
def test_the_first_nan_wins_and_minus_infinity_is_a_value():
    plan = sparse_plan(torch.tensor([[0, 2], [0, 0], [0, 1]]), (3,), 3)
    features = torch.tensor([[math.nan, -math.inf], [math.inf, -math.inf], [math.nan, -math.inf]])
    output, grad = s.with_gradients(
        partial(sparse_max_pool, plan=plan), [features], torch.ones(1, 2)
    )
    s.assert_same_bits(output, torch.tensor([[math.nan, -math.inf]]))
    assert grad.tolist() == [[0, 0], [0, 1], [1, 0]]


@s.each_isa
def test_a_site_that_nothing_reaches_is_zero():
    plan = sparse_plan(torch.tensor([[0, 0], [0, 1]]), (2,), 1, stride=2)
    assert sparse_max_pool(torch.tensor([[-3.0]]), plan.inverse()).tolist() == [[-3], [0]]


def test_features_of_other_sites_are_refused():
    plan = sparse_plan(torch.tensor([[0, 0], [0, 1]]), (2,), 2)
    with pytest.raises(ValueError, match=r"^sparse_max_pool: features .* N = 2, got \(1, 3\)"):
        sparse_max_pool(torch.ones(1, 3), plan)
