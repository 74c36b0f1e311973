import math
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

import support as s
import voxops
from voxops import reference

MODES = ["bilinear", "nearest", "bicubic"]
PADDINGS = ["zeros", "border", "reflection"]
V = torch.arange(1.0, 28.0).view(1, 1, 3, 3, 3)

each_mode = pytest.mark.parametrize("mode", MODES)
each_padding = pytest.mark.parametrize("padding", PADDINGS)
each_alignment = pytest.mark.parametrize("aligned", [False, True])
samplings = st.tuples(st.sampled_from(MODES), st.sampled_from(PADDINGS), st.booleans())


def ours(*sampling):
    return lambda volume, grid: voxops.grid_sample3d(volume, grid, *sampling)


def specified(*sampling):
    return lambda volume, grid: reference.grid_sample3d(volume, grid, *sampling)


def stock(*sampling):
    if sampling[0] == "bicubic" and torch.__version__ < "2.15":
        return specified(*sampling)  # this torch has no tricubic sampling
    return lambda volume, grid: F.grid_sample(volume, grid, *sampling)


def exact_grid(*shape, reach=1.5):
    """Multiples of 1/32. Every type holds them and finds the same position, so that ties, edges and
    folds are met exactly."""
    return (torch.empty(*shape, 3).uniform_(-reach, reach) * 32).round() / 32


def at(*xyz):
    return torch.tensor(xyz, dtype=torch.float32).view(1, 1, 1, 1, 3)


def gradient_for(volume, grid):
    return torch.randn(*volume.shape[:2], *grid.shape[1:4]).to(volume.dtype)


def assert_matches(oracle, sampling, volume, grid, grad):
    results = s.with_gradients(ours(*sampling), [volume, grid], grad)
    exact = s.in_float64(oracle(*sampling), [volume, grid], grad)
    assert [r.dtype for r in results] == [volume.dtype, volume.dtype, grid.dtype]
    # Sums may cancel, so their noise follows the size and the number of their terms.
    terms = volume.shape[1] * (8 if sampling[0] == "bicubic" else 1)
    scales = [
        4,
        4 * math.sqrt(grid.numel() / 3),
        4 * max(volume.shape[2:]) * math.sqrt(terms),
    ]
    for result, expected, scale in zip(results, exact, scales, strict=True):
        s.assert_rounded_once(result, expected, scale=scale)


@s.each_isa
@s.each_float
@each_mode
@each_padding
@each_alignment
def test_matches_stock_in_float64(dtype, mode, padding, aligned):
    for channels in (1, 21):
        volume, grid = (
            torch.randn(2, channels, 4, 5, 9).to(dtype),
            exact_grid(2, 3, 7, 13, reach=3.5).to(dtype),
        )
        assert_matches(stock, (mode, padding, aligned), volume, grid, gradient_for(volume, grid))


@s.each_isa
@given(st.data(), s.seeds, s.floats, samplings, s.channel_counts, st.booleans())
def test_any_shape_and_strides(data, seed, dtype, sampling, channels, float32_grid):
    torch.manual_seed(seed)
    batch = data.draw(st.integers(1, 3))
    volume = torch.randn(batch, channels, *data.draw(st.tuples(*[st.integers(1, 9)] * 3))).to(dtype)
    grid = exact_grid(batch, *data.draw(st.tuples(*[st.integers(1, 8)] * 3)), reach=2.5)
    grid = s.sprinkled(grid, s.NON_FINITE, 0.02)
    grid = grid if float32_grid and dtype in s.HALVES else grid.to(dtype)
    grad = gradient_for(volume, grid)
    assert_matches(specified, sampling, volume, grid, grad)

    moved = [s.restrided(data, t) for t in (volume, grid, grad)]
    plain = s.with_gradients(ours(*sampling), [volume, grid], grad)
    for result, expected in zip(
        s.with_gradients(ours(*sampling), moved[:2], moved[2]), plain, strict=True
    ):
        s.assert_same_bits(result, expected)


@s.each_isa
@given(
    s.seeds,
    s.floats,
    st.sampled_from(MODES[:2]),
    st.sampled_from(PADDINGS),
    st.booleans(),
    s.channel_counts,
)
def test_non_finite_voxels_spread_as_in_stock(seed, dtype, mode, padding, aligned, channels):
    torch.manual_seed(seed)
    volume = s.sprinkled(torch.randn(1, channels, 3, 4, 5).to(dtype), s.NON_FINITE)
    grid = exact_grid(1, 2, 3, 11).to(dtype)
    exact = stock(mode, padding, aligned)(volume.double(), grid.double())
    s.assert_rounded_once(ours(mode, padding, aligned)(volume, grid), exact, scale=4)


@s.each_isa
@each_mode
@pytest.mark.parametrize(
    ("shape", "samples"),
    [
        pytest.param((1, 40, 40, 44, 48), (9, 20, 21), id="repacked in several passes"),
        pytest.param((5, 20, 20, 30, 30), (3, 20, 21), id="several batch elements to a pass"),
        pytest.param((2, 19, 30, 20, 40), (1, 3, 11), id="too few samples to repack"),
        pytest.param((3, 19, 40, 30, 40), (1, 2, 11), id="most voxels untouched"),
        pytest.param((1, 2, 3, 2, 700), (5, 30, 31), id="cut along x"),
    ],
)
def test_each_strategy(mode, shape, samples):
    volume, grid = torch.randn(shape), exact_grid(shape[0], *samples, reach=1.1)
    assert_matches(stock, (mode, "zeros", False), volume, grid, gradient_for(volume, grid))


@s.each_isa
@pytest.mark.parametrize(
    ("dtype", "mode", "padding"),
    [
        (torch.float32, "bilinear", "zeros"),
        (torch.float32, "nearest", "border"),
        (torch.float64, "bilinear", "reflection"),
        (torch.bfloat16, "bilinear", "border"),
    ],
)
def test_a_large_volume_under_a_slight_turn(dtype, mode, padding):
    """It is read along its rows. Channels-last, where it is not, the bits are the same."""
    volume = torch.randn(2, 9, 5, 129, 4097 // dtype.itemsize // 4).to(dtype)
    volume[:, :, ::2, ::16, ::50] = math.inf  # which a lane of another streak must not pass on
    turn = torch.tensor([[1, -0.01, 0, 0.02], [0.02, 1, 0, -0.03], [0, 0, 1, 0.1]])
    grid = F.affine_grid(turn.expand(2, 3, 4), volume.shape, False)
    grid = grid.to(torch.promote_types(dtype, torch.float32))
    grid[:, :, 40, 60] = math.nan
    results = partial(s.with_gradients, ours(mode, padding), grad=gradient_for(volume, grid))
    last = volume.contiguous(memory_format=torch.channels_last_3d)
    torch.testing.assert_close(
        results([volume, grid]), results([last, grid]), rtol=0, atol=0, equal_nan=True
    )


@s.each_isa
@each_mode
@pytest.mark.parametrize("channels", [1, 19])
@pytest.mark.parametrize("ordered", [False, True])
def test_bits_do_not_depend_on_threads(mode, channels, ordered):
    volume = torch.randn(1, channels, 20, 24, 28)
    grid = F.affine_grid(torch.eye(3, 4)[None] + 0.1 * torch.randn(3, 4), [1, 1, 24, 30, 40], False)
    grid = grid if ordered else 2.2 * torch.rand_like(grid) - 1.1
    s.assert_independent_of_threads(
        partial(
            s.with_gradients, ours(mode, "reflection"), [volume, grid], gradient_for(volume, grid)
        )
    )


@each_mode
@each_padding
@each_alignment
def test_first_and_second_derivatives(mode, padding, aligned):
    volume = torch.randn(1, 2, 3, 2, 4, dtype=torch.float64, requires_grad=True)
    grid = (3 * torch.rand(1, 1, 2, 3, 3, dtype=torch.float64) - 1.5).requires_grad_()
    assert torch.autograd.gradcheck(ours(mode, padding, aligned), (volume, grid))
    assert torch.autograd.gradgradcheck(
        ours(mode, padding, aligned), (volume, grid), fast_mode=True
    )


@pytest.mark.parametrize("wanted", [0, 1])
def test_gradient_penalty_on_one_argument(wanted):
    arguments = [torch.randn(1, 2, 3, 4, 5).double(), torch.rand(1, 2, 2, 2, 3).double()]
    leaf = arguments[wanted].requires_grad_()

    def penalty_gradient(sample):
        (first,) = torch.autograd.grad(sample(*arguments).square().sum(), leaf, create_graph=True)
        return torch.autograd.grad(first.square().sum(), leaf)

    torch.testing.assert_close(penalty_gradient(ours()), penalty_gradient(specified()))


@s.each_isa
@s.each_half
def test_half_types_round_once(dtype):
    volume = torch.randn(1, 1, 4, 4, 200).to(dtype)
    grid = (2 * torch.rand(1, 1, 1, 5000, 3) - 1).to(dtype)
    exact = F.grid_sample(volume.double(), grid.double(), align_corners=True)
    s.assert_rounded_once(voxops.grid_sample3d(volume, grid, align_corners=True), exact, scale=4)


@s.each_isa
@s.each_half
def test_half_types_accumulate_in_float32(dtype):
    grid, grad = (
        torch.zeros(1, 1, 1, 4096, 3, dtype=dtype),
        torch.ones(1, 1, 1, 1, 4096, dtype=dtype),
    )
    _, grad_volume, _ = s.with_gradients(ours("bilinear", "zeros", True), [V.to(dtype), grid], grad)
    assert grad_volume[0, 0, 1, 1, 1] == grad_volume.sum() == 4096


@pytest.mark.parametrize("mode", [*MODES, "trilinear", "tricubic"])
def test_half_volume_with_float32_grid(mode):
    output = voxops.grid_sample3d(V.half(), at(0, 0, 0), mode, align_corners=True)
    assert (output.item(), output.dtype) == (14, torch.float16)


def test_float32_volume_with_float64_grid():
    output = voxops.grid_sample3d(V, at(0, 0, 0).double(), align_corners=True)
    assert (output.item(), output.dtype) == (14, torch.float32)
    # In float32 this coordinate would be a half, and round to the even voxel.
    near = torch.tensor([0.5 - 1e-12, 0, 0], dtype=torch.float64).view(1, 1, 1, 1, 3)
    assert voxops.grid_sample3d(V, near, "nearest", align_corners=True).item() == 14


@s.each_isa
@each_mode
@each_padding
@pytest.mark.parametrize("value", s.NON_FINITE)
def test_coordinates_without_a_position(mode, padding, value):
    sample = ours(mode, padding, True)
    if padding == "border" and not math.isnan(value):
        assert sample(V, at(value, 0, 0)).item() == (15 if value > 0 else 13)
        assert sample(V[..., 1:2], at(value, 0, 0)).item() == 14
        return
    for grad in (1.0, math.inf):
        for result in s.with_gradients(
            sample, [V, at(value, 0, 0)], torch.full((1, 1, 1, 1, 1), grad)
        ):
            assert not result.any()


@s.each_isa
@each_mode
@each_padding
def test_huge_coordinates_stay_in_the_volume(mode, padding):
    grid = s.sprinkled(
        torch.zeros(1, 4, 4, 4, 3), [3e38, -3e38, 1e30, -1e19, 2.0**31, 2.0**24], 0.5
    )
    output = voxops.grid_sample3d(torch.ones(1, 1, 3, 4, 5), grid, mode, padding)
    expected = (grid == 0).all(-1)[None] if padding == "zeros" else torch.ones_like(output)
    torch.testing.assert_close(output > 0.5, expected.bool())


@s.each_isa
def test_the_border_of_an_axis_too_long_for_float32():
    volume = torch.ones(1).expand(1, 1, 1, 1, 2**24 + 4)
    assert voxops.grid_sample3d(volume, at(2, 0, 0), padding_mode="border").item() == 1


@s.each_isa
@each_mode
def test_beyond_an_axis_too_long_for_float32(mode):
    volume = torch.ones(1).expand(1, 1, 1, 1, 2**27 + 8)
    assert voxops.grid_sample3d(volume, at(2, 0, 0), mode).item() == 0


def test_nearest_rounds_halves_to_even():
    grid = F.pad(torch.tensor([-1.0, -0.5, 0.0, 0.5]).view(1, 1, 1, 4, 1), (0, 2))
    line = torch.arange(1.0, 5.0).view(1, 1, 1, 1, 4)
    assert voxops.grid_sample3d(line, grid, "nearest").flatten().tolist() == [1, 1, 3, 3]


@pytest.mark.parametrize("axis", range(5))
@pytest.mark.parametrize("empty", ["volume", "grid"])
def test_empty_axes(empty, axis):
    volume, grid = torch.ones(2, 3, 4, 4, 4), torch.zeros(2, 2, 2, 2, 3)
    if axis == 0:
        volume, grid = volume[:0], grid[:0]
    elif empty == "volume":
        volume = volume.narrow(axis, 0, 0)
    else:
        grid = grid.narrow(min(axis, 3), 0, 0)
    grad = gradient_for(volume, grid)
    results = s.with_gradients(ours("bilinear", "border"), [volume, grid], grad)
    for result, like in zip(results, (grad, volume, grid), strict=True):
        assert torch.equal(result, torch.zeros_like(like))


def test_computes_only_the_gradients_asked_for():
    backward = partial(
        torch.ops.voxops.grid_sample3d_backward,
        V[..., :1, :1, :1],
        V,
        at(0, 0, 0),
        "bilinear",
        "zeros",
        True,
    )
    assert [grad is None for grad in backward(True, False)] == [False, True]
    assert [grad is None for grad in backward(False, True)] == [True, False]


def test_layout_of_results():
    volume, grid = s.channels_last(torch.randn(2, 8, 3, 4, 5)), exact_grid(2, 2, 3, 4)
    output, grad_volume, _ = s.with_gradients(
        ours(), [volume, grid], torch.ones(()).expand(2, 8, 2, 3, 4)
    )
    assert output.is_contiguous()
    assert grad_volume.stride() == volume.stride()


def test_autocast_gives_float32():
    with torch.autocast("cpu"):
        assert voxops.grid_sample3d(V, at(0, 0, 0).bfloat16()).dtype == torch.float32
        assert voxops.grid_sample3d(V.bfloat16(), at(0, 0, 0)).dtype == torch.float32


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (
            {"input": V[0]},
            ValueError,
            r"input must have shape \(N, C, D, H, W\), got \(1, 3, 3, 3\)",
        ),
        ({"input": V.int()}, TypeError, "input must be float16, .* or float64, got int32"),
        ({"input": V.numpy()}, TypeError, "input must be a tensor, got ndarray"),
        ({"input": V.to_sparse()}, TypeError, "input must be a dense tensor"),
        ({"grid": torch.zeros(1, 1, 1, 1, 2)}, ValueError, r"grid must .*, got \(1, 1, 1, 1, 2\)"),
        ({"grid": torch.zeros(2, 1, 1, 1, 3)}, ValueError, "grid must have shape .* with N = 1"),
        ({"grid": at(0, 0, 0).int()}, TypeError, "grid must be .*, got int32"),
        ({"grid": at(0, 0, 0).to("meta")}, ValueError, "grid must be on cpu .*, got meta"),
        ({"mode": "linear"}, ValueError, "mode must be 'bilinear', .*, got 'linear'"),
        ({"padding_mode": 0}, ValueError, "padding_mode must be 'zeros', .*, got 0"),
        ({"align_corners": "yes"}, TypeError, "align_corners must be a bool, got 'yes'"),
    ],
)
def test_bad_arguments(change, error, message):
    with pytest.raises(error, match=f"^grid_sample3d: {message}"):
        voxops.grid_sample3d(**{"input": V, "grid": at(0, 0, 0), **change})
