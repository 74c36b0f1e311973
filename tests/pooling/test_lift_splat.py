from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import support as s
from benchmarks import sensors
from benchmarks.cases import all_cases
from benchmarks.measure import check
from benchmarks.memory import peak_bytes
from grids import by_index_put, coords_around
from voxops import SplatPlan, lift_splat, reference, splat_plan

SIZE = (5, 3, 2)


def scene(frustum=(2, 2, 3, 2, 4), channels=3, size=SIZE, keep_z=False, dtype=torch.float32):
    """coords, depth, context, and a gradient for the result."""
    batches, cameras, _, height, width = frustum
    return (
        coords_around(size, *frustum),
        torch.randn(frustum).to(dtype),
        torch.randn(batches, cameras, channels, height, width).to(dtype),
        torch.randn(batches, channels, *(size if keep_z else size[:2])[::-1]).to(dtype),
    )


def multiplied_out(coords, size, keep_z, depth, context):
    product = depth[..., None] * context.movedim(2, -1)[:, :, None]
    return by_index_put(coords, product, size, keep_z)


def test_a_small_example():
    coords = torch.tensor([[1, 0, 0], [2, 0, 0], [0, 0, 0], [1, 0, 0]]).view(1, 1, 2, 1, 2, 3)
    depth = torch.tensor([1.0, 2, 4, 8]).view(1, 1, 2, 1, 2)
    context = torch.tensor([1.0, 100]).view(1, 1, 1, 1, 2)
    assert lift_splat(depth, context, splat_plan(coords, (2, 1, 1))).tolist() == [[[[4, 801]]]]


@s.each_isa
@given(st.data(), s.seeds, s.floats, s.channel_counts | st.integers(1, 280), st.booleans())
def test_any_shape_and_strides(data, seed, dtype, channels, keep_z):
    torch.manual_seed(seed)
    size = data.draw(st.tuples(st.integers(1, 9), st.integers(1, 5), st.integers(1, 3)))
    frustum = data.draw(st.tuples(*(st.integers(1, most) for most in (3, 2, 11, 3, 5))))
    coords, *factors, grad = scene(frustum, channels, size, keep_z, dtype)
    plan = splat_plan(coords, size, keep_z=keep_z)

    splat = partial(lift_splat, plan=plan)
    results = s.with_gradients(
        splat, [s.restrided(data, t) for t in factors], s.restrided(data, grad)
    )
    assert results[0].movedim(1, -1).is_contiguous()
    for result, plain in zip(results, s.with_gradients(splat, factors, grad), strict=True):
        s.assert_same_bits(result, plain)
    oracle = partial(multiplied_out, coords, size, keep_z)
    scales = s.in_float64(oracle, [t.abs() for t in factors], grad.abs())
    exact = s.in_float64(oracle, factors, grad)
    for result, value, scale in zip(results, exact, scales, strict=True):
        s.assert_rounded_once(result, value, scale=scale.max().item())
    torch.testing.assert_close(
        s.in_float64(partial(reference.lift_splat, plan=plan), factors, grad), exact
    )


@s.each_isa
@pytest.mark.parametrize("channels", [3, 21])
def test_what_is_not_finite_reaches_only_its_own_cells(channels):
    coords, *factors, _ = scene((1, 2, 6, 3, 4), channels, (9, 7, 1))
    factors = [s.sprinkled(t, s.NON_FINITE, 0.02) for t in factors]
    output = lift_splat(*factors, splat_plan(coords, (9, 7, 1)))
    s.assert_rounded_once(
        output, multiplied_out(coords, (9, 7, 1), False, *(t.double() for t in factors))
    )
    assert 0 < output.isfinite().float().mean() < 1


@s.each_isa
@pytest.mark.parametrize("size", [(3, 2, 1), (130, 70, 5)])
def test_bits_do_not_depend_on_threads(size):
    coords, *factors, grad = scene((2, 3, 40, 9, 21), 21, size, True)
    splat = partial(lift_splat, plan=splat_plan(coords, size, keep_z=True))
    s.assert_independent_of_threads(partial(s.with_gradients, splat, factors, grad))


@s.each_isa
@s.each_half
def test_half_types_accumulate_in_float32(dtype):
    plan = splat_plan(torch.zeros(1, 1, 4096, 1, 1, 3).int(), (1, 1, 1))
    factors = [torch.ones(1, 1, 4096, 1, 1, dtype=dtype)] * 2
    grad = torch.ones(1, 4096, 1, 1, dtype=dtype)
    for result in s.with_gradients(partial(lift_splat, plan=plan), factors, grad):
        assert result.dtype == dtype
        assert (result == 4096).all()


@s.each_half
def test_float32_beside_a_half_type_gives_float32(dtype):
    coords, depth, context, _ = scene(dtype=dtype)
    splat = partial(lift_splat, plan=splat_plan(coords, SIZE))
    expected = splat(depth.float(), context.float())
    with torch.autocast("cpu", dtype):
        s.assert_same_bits(splat(depth.float(), context), expected)
        s.assert_same_bits(splat(depth, context.float()), expected)


@pytest.mark.parametrize("wanted", [(True, True), (True, False), (False, True)])
def test_first_and_second_derivatives(wanted):
    coords, *factors, _ = scene((2, 1, 3, 2, 2), 2, (2, 2, 1), dtype=torch.float64)
    splat = partial(lift_splat, plan=splat_plan(coords.clamp(min=0), (2, 2, 1)))
    factors = [t.requires_grad_(on) for t, on in zip(factors, wanted, strict=True)]
    assert torch.autograd.gradcheck(splat, factors)
    assert torch.autograd.gradgradcheck(splat, factors)


@s.each_isa
@pytest.mark.parametrize("empty", range(9))
def test_empty_axes(empty):
    *frustum, channels, x, y, z = (0 if axis == empty else 2 for axis in range(9))
    coords, *factors, grad = scene(frustum, channels, (x, y, z))
    for splat in (lift_splat, reference.lift_splat):
        results = s.with_gradients(
            partial(splat, plan=splat_plan(coords, (x, y, z))), factors, grad
        )
        torch.testing.assert_close(results, [torch.zeros_like(t) for t in (grad, *factors)])


@s.each_isa
@given(s.seeds, st.sampled_from([-(2**31), -1, 48, 10**6, 2**31 - 1]))
def test_an_entry_out_of_range_is_passed_over(seed, wild):
    torch.manual_seed(seed)
    coords, *factors, grad = scene(dtype=torch.float64)
    plan, lost = splat_plan(coords, SIZE), torch.rand(2, 48) < 0.3
    for entries in (plan.cell_entries.view(2, 48, 2), plan.pixel_entries.view(2, 48, 2)):
        hit = lost.gather(1, entries[..., 0].long())
        entries[hit, torch.randint(2, ())] = wild
    coords.view(2, 48, 3)[lost] = -1
    torch.testing.assert_close(
        s.with_gradients(partial(lift_splat, plan=plan), factors, grad),
        s.with_gradients(partial(multiplied_out, coords, SIZE, False), factors, grad),
    )


def test_a_plan_may_have_any_strides():
    coords, depth, context, _ = scene((1, 2, 3, 2, 4))
    plan = splat_plan(coords, SIZE)
    shared = SplatPlan(*(part.expand(3, *part.shape[1:]) for part in plan))
    output = lift_splat(*(torch.cat([t] * 3) for t in (depth, context)), shared)
    s.assert_same_bits(output, torch.cat([lift_splat(depth, context, plan)] * 3))


def test_training_on_a_rig_takes_a_tenth_of_the_memory():
    case = all_cases(sensors.load(None))["plan, lift_splat and backward bevdepth"]()
    check(case)
    assert peak_bytes(case.ours) < peak_bytes(case.peer) / 10


@pytest.mark.exhaustive
@pytest.mark.parametrize("keep_z", [False, True])
def test_opcheck(keep_z):
    coords, *tensors = scene(keep_z=keep_z)
    depth, context, grad = (t.requires_grad_() for t in tensors)
    plan = splat_plan(coords, SIZE, keep_z=keep_z)
    torch.library.opcheck(torch.ops.voxops.lift_splat, (depth, context, *plan, keep_z))
    backward = torch.ops.voxops.lift_splat_backward
    torch.library.opcheck(backward, (grad, depth, context, *plan, True, keep_z))


def replaced(**parts):
    return lambda plan: plan._replace(
        **{k: change(getattr(plan, k)) for k, change in parts.items()}
    )


@pytest.mark.parametrize(
    ("name", "change", "error", "message"),
    [
        ("plan", tuple, TypeError, "plan must come from splat_plan, got tuple"),
        ("plan", lambda p: p.to("meta"), ValueError, "plan.cell_ends must be on cpu"),
        ("plan", replaced(cell_ends=torch.Tensor.long), TypeError, "plan.cell_ends must be int32"),
        ("plan", replaced(cell_ends=lambda t: t[:1]), ValueError, "plan.cell_ends must .* B = 2"),
        (
            "plan",
            replaced(pixel_ends=lambda t: t.mT),
            ValueError,
            "plan.pixel_ends must have shape",
        ),
        ("depth", lambda t: t[:, :, 1:], ValueError, r"depth must .* made for, \(2, 2, 3, 2, 4\)"),
        ("depth", lambda t: t[0], ValueError, r"depth must have shape \(B, cams, D, H, W\)"),
        ("depth", torch.Tensor.int, TypeError, "depth must be .*, got int32"),
        ("context", lambda t: t.movedim(2, -1), ValueError, "context must .* H = 2, W = 4"),
        ("context", torch.Tensor.int, TypeError, "context must be .*, got int32"),
    ],
)
def test_bad_arguments(name, change, error, message):
    coords, depth, context, _ = scene()
    good = {"depth": depth, "context": context, "plan": splat_plan(coords, SIZE)}
    with pytest.raises(error, match=f"^lift_splat: {message}"):
        lift_splat(**{**good, name: change(good[name])})
