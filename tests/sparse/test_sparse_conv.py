import re
from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import support as s
import voxops
from benchmarks import sensors, workloads
from benchmarks.backbones import Backbone
from dense_grids import any_window, at_sites, random_sites, to_dense, windows
from voxops import reference, sparse_conv, sparse_plan
from voxops.ops.sparse import _windows


def through(plan, function=sparse_conv):
    return lambda features, weight, bias: function(features, weight, plan, bias)


def random_operands(plan, inputs, outputs, dtype=torch.float32):
    """Features, a weight and a bias, and then a gradient for the result."""
    kernel, sites = plan.sources.shape[:-1], len(plan.input_coords)
    shapes = (sites, inputs), (outputs, inputs, *kernel), (outputs,), (len(plan.coords), outputs)
    return [torch.randn(shape).to(dtype) for shape in shapes]


def test_a_small_example():
    plan = sparse_plan(torch.tensor([[0, 2], [0, 1], [0, 5]]), (6,), 3, submanifold=True)
    features, weight = torch.tensor([[1.0], [2], [4]]), torch.tensor([[[1.0, 10, 100]]])
    assert sparse_conv(features, weight, plan, torch.tensor([0.5])).tolist() == [
        [12.5],
        [120.5],
        [40.5],
    ]


@s.each_isa
@given(st.data(), any_window, s.seeds, s.floats, s.channel_counts, s.channel_counts)
def test_equals_a_dense_convolution(data, window, seed, dtype, inputs, outputs):
    torch.manual_seed(seed)
    coords = random_sites(window.shape)
    plan = sparse_plan(coords, **vars(window))

    def dense(features, weight, bias):
        return at_sites(
            window.convolve(to_dense(features, coords, window.shape), weight, bias), plan.coords
        )

    *operands, grad = (s.restrided(data, t) for t in random_operands(plan, inputs, outputs, dtype))
    if len(plan.coords) > 0:
        s.assert_like_oracle(through(plan), dense, operands, grad, noise=32)


@s.each_isa
@given(any_window, s.seeds)
def test_the_inverse_equals_a_dense_transposed_convolution(window, seed):
    torch.manual_seed(seed)
    coords = random_sites(window.shape)
    plan = sparse_plan(coords, **vars(window))
    steps = zip(window.kernel_size, window.dilation, strict=True)
    padding = [k // 2 * d for k, d in steps] if window.submanifold else window.padding

    def dense(features, weight, bias):
        grid, transposed = (
            to_dense(features, plan.coords, plan.shape),
            window.stock("conv_transpose"),
        )
        whole = transposed(
            grid, weight.transpose(0, 1), None, window.stride, dilation=window.dilation
        )
        roomy = torch.nn.functional.pad(whole, [0, 9] * len(padding))
        return at_sites(roomy, coords + torch.tensor([0, *padding])) + bias

    *operands, grad = random_operands(plan.inverse(), 5, 3)
    if len(plan.coords) > 0:
        s.assert_like_oracle(through(plan.inverse()), dense, operands, grad, noise=32)


@s.each_isa
@pytest.mark.parametrize(("inputs", "outputs"), [(4, 16), (64, 64), (130, 200)])
def test_many_tiles_and_chunks(inputs, outputs):
    plan = sparse_plan(random_sites((9, 25, 25), 0.45), (9, 25, 25), (3, 1, 3), submanifold=True)
    *operands, grad = random_operands(plan, inputs, outputs)
    s.assert_like_oracle(
        through(plan), through(plan, reference.sparse_conv), operands, grad, noise=32
    )


@given(windows(), s.seeds)
def test_a_gpus_way_in_several_parts(window, seed):
    """Its gather has a kernel for the CPU too."""
    torch.manual_seed(seed)
    plan = sparse_plan(random_sites(window.shape), **vars(window))
    features, weight, bias, grad = random_operands(plan, 3, 2, torch.float64)
    expected, _, grad_weight, _ = s.with_gradients(through(plan), [features, weight, bias], grad)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_windows, "_ENOUGH", 100)
        _windows.convolve(features, weight, bias, plan.sources, output := torch.empty_like(grad))
        torch.testing.assert_close(output, expected)
        torch.testing.assert_close(
            _windows.weight_gradient(grad, features, plan.sources), grad_weight
        )


def test_second_derivatives_through_a_submanifold_plan():
    plan = sparse_plan(random_sites((4, 5)), (4, 5), 3, submanifold=True)
    leaves = [t.requires_grad_() for t in random_operands(plan, 2, 3, torch.float64)[:3]]
    assert torch.autograd.gradgradcheck(through(plan), leaves, fast_mode=True)


@s.each_isa
@s.each_half
def test_half_types_accumulate_in_float32(dtype):
    plan = sparse_plan(torch.ones(1, 64, 64).nonzero(), (64, 64), 1)
    ones = [torch.ones(shape, dtype=dtype) for shape in ((4096, 1), (1, 1, 1, 1), (1,))]
    _, _, grad_weight, grad_bias = s.with_gradients(through(plan), ones, ones[0])
    assert (grad_weight.item(), grad_bias.item()) == (4096, 4096)


@s.each_isa
def test_a_nan_reaches_only_the_windows_that_hold_it():
    plan = sparse_plan(random_sites((6, 6)), (6, 6), 3, submanifold=True)
    features, weight, _, _ = random_operands(plan, 3, 5)
    features[0, 1] = torch.nan
    spoilt = sparse_conv(features, weight, plan).isnan()
    assert torch.equal(spoilt, (plan.sources == 0).any((0, 1))[:, None].expand_as(spoilt))


@s.each_isa
@pytest.mark.parametrize("submanifold", [False, True])
def test_entries_out_of_range_in_a_damaged_plan_are_skipped(submanifold):
    plan = sparse_plan(random_sites((6, 6, 6)), (6, 6, 6), 3, submanifold=submanifold)
    wild = torch.tensor(
        [-2, -(2**31), 2**31 - 1, max(len(plan.coords), len(plan.input_coords))]
    ).int()
    damaged, cleared = {}, {}
    for name in ("sources", "targets")[: 2 - submanifold]:
        table = getattr(plan, name)
        hit = torch.rand(table.shape) < 0.2
        damaged[name] = torch.where(hit, wild[torch.randint(4, table.shape)], table)
        cleared[name] = torch.where(hit, -1, table)
    *operands, grad = random_operands(plan, 17, 9)
    pool = voxops.sparse_max_pool
    results = [
        [
            *s.with_gradients(through(edited), operands, grad),
            *s.with_gradients(partial(pool, plan=edited), operands[:1], grad[:, :1].expand(-1, 17)),
        ]
        for edited in (plan._replace(**damaged), plan._replace(**cleared))
    ]
    torch.testing.assert_close(*results, rtol=0, atol=0)


def test_seconds_backbone_on_a_real_scan_matches_the_reference_in_float64(real_data):
    model, sites = Backbone("second").eval(), workloads.sites("second", sensors.load(real_data))
    features = torch.randn(len(sites[0]), model.channels)
    with torch.no_grad():
        actual = model(model.on(voxops, *sites), features)
        exact = model.double()(model.on(reference, *sites), features.double())
    assert actual.shape == (4236, 128)
    s.assert_rounded_once(actual, exact, noise=32)


PLAN = sparse_plan(torch.tensor([[0, 0, 0], [0, 1, 1]]), (3, 3), 2)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"plan": tuple(PLAN)}, TypeError, "plan must come from sparse_plan, got tuple"),
        ({"features": torch.ones(3, 5)}, ValueError, "plan's sites, with N = 2, got (3, 5)"),
        (
            {"weight": torch.ones(2, 2, 5, 4)},
            ValueError,
            "(Cout, Cin, 2, 2) with Cin = 5, got (2, 2",
        ),
        ({"bias": torch.ones(5)}, ValueError, "bias must have shape (4,), got (5,)"),
        ({"plan": PLAN._replace(sources=PLAN.sources.long())}, TypeError, "sources must be int32"),
        ({"plan": PLAN._replace(targets=PLAN.targets[:1])}, ValueError, "the kernel of sources"),
        ({"plan": PLAN._replace(targets=None)}, ValueError, "with N = 4, got (2, 5)"),
        ({"plan": PLAN._replace(sources=None)}, TypeError, "plan.sources must be a tensor"),
        ({"plan": PLAN.to("meta")}, ValueError, "plan.coords must be on cpu like the others"),
    ],
)
def test_bad_arguments(change, error, message):
    good = {"features": torch.ones(2, 5), "weight": torch.ones(4, 5, 2, 2), "plan": PLAN}
    with pytest.raises(error, match=f"^sparse_conv: .*{re.escape(message)}"):
        sparse_conv(**good | change)
