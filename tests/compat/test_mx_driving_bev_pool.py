"""DrivingSDK's bev_pool, v2 and v3, on a grid whose sides all differ."""

import io
from functools import partial

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import support as s
import voxops
from grids import coords_around
from onnx_export import Calls, Exported, each_exporter, quiet_exporter
from voxops.compat import mx_driving as mx

B, D, H, W, C = SHAPE = 2, 3, 4, 7, 5
CELLS = B * D * H * W


def by_index_add(cells, rows):
    return rows.new_zeros(CELLS, C).index_add(0, cells, rows).view(SHAPE).movedim(-1, 1)


def products(ranks, depth, feat):
    return by_index_add(ranks[2], depth.flatten()[ranks[0], None] * feat.view(-1, C)[ranks[1]])


def scene(count=500):
    """depth, feat, and ranks that repeat and follow no frustum."""
    depth, feat = torch.rand(B, 2, 6, 3, 4), torch.randn(B, 2, 3, 4, C)
    limits = depth.numel(), feat.numel() // C, CELLS
    return depth, feat, torch.stack([torch.randint(n, (count,)) for n in limits]).int()


def in_intervals(ranks):
    ranks = ranks[:, ranks[2].argsort()]
    lengths = ranks[2].unique_consecutive(return_counts=True)[1].int()
    return ranks, (lengths.cumsum(0) - lengths).int(), lengths


def assert_trains_alike(ours, oracle, inputs):
    grad = torch.randn(B, C, D, H, W)
    results = s.with_gradients(ours, inputs, grad)
    assert results[0].is_contiguous()
    torch.testing.assert_close(results, s.with_gradients(oracle, inputs, grad))
    with torch.no_grad():
        s.assert_same_bits(ours(*inputs), results[0])


@pytest.mark.parametrize("count", [0, 500])
def test_v1_has_columns_h_w_d_b(count):
    h, w, d, b = geom = torch.stack([torch.randint(n, (count,)) for n in (H, W, D, B)])
    oracle = partial(by_index_add, ((b * D + d) * H + h) * W + w)
    for ours in (
        lambda feat: mx.bev_pool(feat, geom.T.int(), B, *torch.tensor([D, H, W])),
        lambda feat: mx.bev_pool_v3(None, feat, None, None, geom.T, SHAPE),
    ):
        assert_trains_alike(ours, oracle, [torch.randn(count, C)])


@pytest.mark.parametrize("dtype", [*s.FLOATS, torch.int16, torch.uint8], ids=str)
def test_coordinates_are_cast_to_integers(dtype):
    geom = torch.tensor([[-0.5, 6.75, 2.5, 1.25], [3, 0, 0, 0]]).to(dtype)
    oracle = partial(by_index_add, torch.tensor([((1 * D + 2) * H + 0) * W + 6, 3 * W]))
    for ours in (
        lambda feat: mx.bev_pool(feat, geom, B, D, H, W),
        lambda feat: mx.bev_pool_v3(None, feat, None, None, geom, SHAPE),
    ):
        assert_trains_alike(ours, oracle, [torch.randn(2, C)])


@pytest.mark.parametrize("shape", [(40, C), (B, 2, 3, 4, C), (B, C, H, W, D), (1, 30, C)])
def test_v3_without_depth_takes_the_first_flat_rows(shape):
    h, w, d, b, _ = geom = torch.stack([torch.randint(n, (30,)) for n in (H, W, D, B, 99)])
    assert_trains_alike(
        lambda feat: mx.bev_pool_v3(None, feat, None, None, geom.T, SHAPE),
        lambda feat: by_index_add(((b * D + d) * H + h) * W + w, feat.reshape(-1, C)[:30]),
        [s.channels_last(torch.randn(shape))],
    )


@pytest.mark.parametrize(
    "shape",
    [
        np.array(SHAPE),
        torch.tensor(SHAPE).float(),
        [*np.float32(SHAPE)],
        [*torch.tensor([SHAPE]).T],
    ],
)
def test_sizes_may_be_arrays_and_tensors_of_any_type(shape):
    depth, feat, ranks = scene()
    pooled = mx.bev_pool_v3(depth, feat, *ranks, shape)
    torch.testing.assert_close(pooled, products(ranks, depth, feat))
    assert mx.bev_pool(torch.ones(1, C), torch.zeros(1, 4), *shape[:4]).shape == pooled.shape


def test_ranks_may_be_columns_of_floats():
    depth, feat, ranks = scene()
    ranks, *intervals = in_intervals(ranks)
    expected, columns = products(ranks, depth, feat), ranks.float()[..., None]
    torch.testing.assert_close(mx.bev_pool_v3(depth, feat, *columns, SHAPE), expected)
    torch.testing.assert_close(mx.bev_pool_v2(depth, feat, *columns, SHAPE, *intervals), expected)


def test_what_drivingsdk_copies_may_change_before_the_backward_pass():
    depth, feat, ranks = scene()
    ranks, *intervals = in_intervals(ranks.long())
    rows, geom = torch.randn(9, C, requires_grad=True), torch.zeros(9, 4).int()
    expected = torch.autograd.grad(products(ranks, depth.requires_grad_(), feat).sum(), depth)
    pooled = mx.bev_pool_v2(depth, feat, *ranks, SHAPE, *intervals)
    pooled += mx.bev_pool(copy := rows.clone(), geom, B, D, H, W)
    for tensor in (ranks, *intervals, geom, copy):
        tensor.zero_()
    pooled.sum().backward()
    torch.testing.assert_close((depth.grad, rows.grad), (*expected, torch.ones(9, C)))


@s.each_isa
@pytest.mark.parametrize("count", [0, 500])
def test_v2_and_v3(count):
    *factors, ranks = scene(count)
    assert_trains_alike(
        lambda *a: mx.bev_pool_v3(*a, *ranks, SHAPE), partial(products, ranks), factors
    )
    ranks, *intervals = in_intervals(ranks)
    assert_trains_alike(
        lambda *a: mx.bev_pool_v2(*a, *ranks, SHAPE, *intervals), partial(products, ranks), factors
    )


def test_gradients_survive_vmap_and_export():
    depth, feat, ranks = scene()

    class Pool(torch.nn.Module):
        def forward(self, depth, feat):
            return mx.bev_pool_v3(depth, feat, *ranks, SHAPE)

    exported = torch.export.export(Pool(), (depth, feat)).module()
    for ours in (exported, lambda *inputs: torch.vmap(Pool())(*(t[None] for t in inputs))[0]):
        assert_trains_alike(ours, partial(products, ranks), [depth, feat])


def test_v2_takes_each_interval_to_the_cell_of_its_first_rank():
    *factors, ranks = scene(9)
    starts, lengths = torch.tensor([[6, 1, 9], [2, 3, 0]])
    taken = ranks[:, [6, 7, 1, 2, 3]]
    taken[2] = ranks[2, [6, 6, 1, 1, 1]]
    assert_trains_alike(
        lambda *a: mx.bev_pool_v2(*a, *ranks, SHAPE, starts, lengths),
        partial(products, taken),
        factors,
    )


def held_once(ranks, starts, lengths, limits):
    """The ranks that count, in their order and with their interval's cell."""
    cells = [[] for _ in ranks.T]
    for start, length in zip(starts.tolist(), lengths.tolist(), strict=True):
        if 0 <= start <= start + length <= len(cells):
            for held in cells[start : start + length]:
                held.append(ranks[2, start].item())
    ranks = torch.stack([*ranks[:2], torch.tensor([c[0] if len(c) == 1 else -1 for c in cells])])
    return ranks[:, ((ranks >= 0) & (ranks < torch.tensor(limits)[:, None])).all(0)]


def assert_v2_has_the_bits_of_v3(pool, depth, feat, ranks, *intervals):
    taken = held_once(ranks, *intervals, (depth.numel(), feat.numel() // C, CELLS))
    grad = torch.randn(B, C, D, H, W)
    actual = s.with_gradients(lambda *a: pool(*a, *ranks, SHAPE, *intervals), [depth, feat], grad)
    expected = s.with_gradients(lambda *a: mx.bev_pool_v3(*a, *taken, SHAPE), [depth, feat], grad)
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def shuffled_intervals(count):
    """With gaps, and some empty."""
    cuts = torch.randint(count + 1, (41,)).sort().values
    return torch.stack([cuts[:-1], cuts.diff()])[:, torch.randperm(40)[:30]]


def test_v2_adds_a_cells_ranks_in_their_order_whatever_the_intervals():
    for _ in range(20):
        depth, feat, ranks = scene(100)
        ranks[2] %= 6
        assert_v2_has_the_bits_of_v3(mx.bev_pool_v2, depth, feat, ranks, *shuffled_intervals(100))


def test_compiled_v2_passes_over_what_overlaps_or_is_out_of_range():
    pool = torch.compile(mx.bev_pool_v2, fullgraph=True, backend="aot_eager")
    wild = torch.tensor([-1, -2, -(2**40), CELLS, 2**32, 2**63 - 1])
    for _ in range(20):
        depth, feat, ranks = scene(100)
        ranks, intervals = ranks.long(), shuffled_intervals(100)
        ranks[2] = torch.tensor([0, 1, CELLS - 1])[ranks[2] % 3]
        intervals[:, :3] = torch.stack([torch.randint(100, (3,)), torch.randint(20, (3,))])
        for tensor in (ranks, intervals):
            spoilt = torch.rand(tensor.shape) < 0.1
            tensor[spoilt] = wild[torch.randint(len(wild), tensor.shape)][spoilt]
        assert_v2_has_the_bits_of_v3(pool, depth, feat, ranks, *intervals)


@pytest.mark.parametrize("training", [False, True])
def test_v2_sorts_its_ranks_only_for_the_backward_pass(training):
    """On the meta device, where nothing can synchronise, and no shape can depend on a value."""
    sorted_counts = []

    class Sorts(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            if function is torch.ops.voxops.list_points.default:
                sorted_counts.append(args[0].numel())
            return function(*args, **kwargs or {})

    depth, feat, ranks = (tensor.to("meta") for tensor in scene(5000))
    with Sorts():
        mx.bev_pool_v2(depth.requires_grad_(training), feat, *ranks, SHAPE, *ranks[:2, :10])
    assert sorted_counts == [20, 20] + [5000] * training


def test_ranks_made_as_bevdet_makes_them_give_lift_splat():
    depth, feat, _ = scene()
    coords = coords_around((W, H, D), *depth.shape)
    x, y, z = coords.unbind(-1)
    kept = ((coords >= 0) & (coords < torch.tensor([W, H, D]))).all(-1)
    points, pixels = torch.arange(depth.numel()), torch.arange(feat.numel() // C)
    cells = ((torch.arange(B).view(B, 1, 1, 1, 1) * D + z) * H + y) * W + x
    ranks = torch.stack(
        torch.broadcast_tensors(points.view_as(depth), pixels.view(B, 2, 1, 3, 4), cells)
    )
    ranks, *intervals = in_intervals(ranks[:, kept])
    torch.testing.assert_close(
        mx.bev_pool_v2(depth, feat, *ranks, SHAPE, *intervals),
        voxops.lift_splat(
            depth, feat.movedim(-1, 2), voxops.splat_plan(coords, (W, H, D), keep_z=True)
        ),
    )


@s.each_half
def test_half_types_give_float32(dtype):
    depth, feat, ranks = scene()
    ranks, *intervals = in_intervals(ranks)
    depth, feat = depth.to(dtype), feat.to(dtype)
    expected = products(ranks, depth.float(), feat.float())
    torch.testing.assert_close(
        mx.bev_pool_v2(depth, feat, *ranks.float(), SHAPE, *intervals), expected
    )
    torch.testing.assert_close(mx.bev_pool_v3(depth, feat, *ranks, SHAPE), expected)
    assert mx.bev_pool(feat[0, 0, 0], torch.zeros(4, 4).int(), B, D, H, W).dtype == torch.float32


def test_compiled_it_passes_over_ranks_out_of_range():
    *factors, ranks = scene()
    ranks[0, 0], ranks[1, 1], ranks[2, 2], ranks[0, 3] = 10**6, -1, CELLS, -5
    pool = torch.compile(mx.bev_pool_v3, fullgraph=True, backend="aot_eager")
    assert_trains_alike(
        lambda *a: pool(*a, *ranks, SHAPE), partial(products, ranks[:, 4:]), factors
    )


@quiet_exporter
@each_exporter
def test_onnx_with_ranks_as_inputs(dynamo):
    def inputs(count):
        depth, feat, ranks = scene(count)
        ranks, *intervals = in_intervals(ranks)
        geom = torch.stack([torch.randint(n, (count,)) for n in (H, W, D, B)], 1).int()
        return depth, feat, torch.randn(count, C), geom, *ranks.clone(), *intervals

    def pool(depth, feat, rows, geom, *ranks):
        return [
            mx.bev_pool(rows, geom, B, D, H, W),
            mx.bev_pool_v2(depth, feat, *ranks[:3], SHAPE, *ranks[3:]),
            mx.bev_pool_v3(depth, feat, *ranks[:3], SHAPE),
            mx.bev_pool_v3(None, rows, None, None, geom, SHAPE),
        ]

    exported = Exported(pool, inputs(50), inputs(900), dynamo)
    assert "TopK" not in exported.operators
    for tensors in map(inputs, (0, 1, 900)):
        torch.testing.assert_close(exported(*tensors), pool(*tensors))

    depth, feat, rows, geom, *ranks = inputs(50)
    ranks[0][0], ranks[1][1], ranks[2][2], geom[0, 0], geom[1, 3] = 10**6, -1, CELLS, H, -1
    v1, _, v3, _ = exported(depth, feat, rows, geom, *ranks)
    torch.testing.assert_close(v1, mx.bev_pool(rows[2:], geom[2:], B, D, H, W))
    torch.testing.assert_close(v3, products(torch.stack(ranks[:3])[:, 3:], depth, feat))


@quiet_exporter
@pytest.mark.parametrize("dynamo", [True, False])
def test_onnx_with_constant_ranks_as_bevdet_deploys(dynamo):
    *factors, ranks = scene()
    ranks, *intervals = in_intervals(ranks)

    def pool(depth, feat):
        shape = depth.shape[0], D, H, W, feat.shape[-1]
        return [mx.bev_pool_v2(depth, feat, *ranks, shape, *intervals)]

    others = scene()[:2]
    exported = Exported(pool, factors, others, dynamo)
    torch.testing.assert_close(exported(*others), [products(ranks, *others)])
    with pytest.raises(ValueError, match="opset_version of 16 or more, got 11"):
        torch.onnx.export(Calls(pool), (factors,), io.BytesIO(), opset_version=11, dynamo=False)


@pytest.mark.parametrize(("row", "name"), [(0, "depth"), (1, "feat"), (2, "bev")])
@pytest.mark.parametrize("wild", [-1, 10**6])
def test_a_rank_out_of_range_is_refused(row, name, wild):
    depth, feat, ranks = scene()
    ranks[row, 7] = wild
    with pytest.raises(IndexError, match=f"^bev_pool_v3: ranks_{name} must lie in .*, got {wild}"):
        mx.bev_pool_v3(depth, feat, *ranks, SHAPE)


def test_other_bad_arguments():
    depth, feat, ranks = scene(9)
    with pytest.raises(IndexError, match=r"^bev_pool: geom_feat's d must lie in \[0, 3\), got 3"):
        mx.bev_pool(torch.ones(1, C), torch.tensor([[0, 0, D, 0]]), B, D, H, W)
    with pytest.raises(ValueError, match=r"feat must have shape \(..., C\) with C = 5"):
        mx.bev_pool_v3(depth, feat.movedim(-1, 2), *ranks, SHAPE)
    with pytest.raises(ValueError, match=r"feat must hold 3 rows of 5, got \(2, 5\)"):
        mx.bev_pool_v3(None, torch.ones(2, C), None, None, torch.zeros(3, 4), SHAPE)
    with pytest.raises(ValueError, match=r"ranks_bev must have shape \(N, 4\) without depth"):
        mx.bev_pool_v3(None, feat, None, None, ranks[2], SHAPE)
    with pytest.raises(ValueError, match=r"ranks_feat must have shape \(9,\), got \(8,\)"):
        mx.bev_pool_v3(depth, feat, ranks[0], ranks[1, 1:], ranks[2], SHAPE)
    for intervals, message in [([[5], [5]], "interval_lengths"), ([[0, 2], [3, 3]], "hold a rank")]:
        with pytest.raises(IndexError, match=f"{message} must lie in"):
            mx.bev_pool_v2(depth, feat, *ranks, SHAPE, *torch.tensor(intervals))


def runs_of(keys):
    """Their lengths, then their starts."""
    lengths = keys.unique_consecutive(return_counts=True)[1].int()
    return lengths, (lengths.cumsum(0) - lengths).int()


def test_the_compiled_halves_of_bev_pool():
    grid, cell = (2, 3, 4, 5), torch.randint(120, (200,)).sort().values
    b, d, h, w = torch.unravel_index(cell, grid)
    feat, grad = torch.randn(200, 6), torch.randn(*grid, 6)
    rest = torch.stack([h, w, d, b], 1).int(), *runs_of(cell), *grid
    expected = torch.zeros_like(grad).index_put((b, d, h, w), feat, accumulate=True)
    torch.testing.assert_close(mx._C.npu_bev_pool(feat, *rest), expected)
    torch.testing.assert_close(mx._C.npu_bev_pool_backward(grad, *rest), grad[b, d, h, w])


def test_the_compiled_halves_of_bev_pool_v2():
    grid, cell = (2, 1, 4, 5), torch.randint(40, (90,)).sort().values
    depth = torch.rand(2, 2, 4, 2, 3, requires_grad=True)
    feat, grad = torch.randn(2, 2, 2, 3, 6, requires_grad=True), torch.randn(2, 6, 1, 4, 5)
    point, pixel = torch.randperm(96)[:90], torch.randint(24, (90,))
    products = depth.flatten()[point, None] * feat.view(24, 6)[pixel]
    expected = torch.zeros(40, 6).index_add(0, cell, products).view(*grid, 6)
    ranks = torch.stack([point, pixel, cell]).int()
    pooled = mx._C.npu_bev_pool_v2(depth, feat, *ranks, *runs_of(cell), *grid)
    torch.testing.assert_close(pooled, expected, check_stride=True)

    ranks, grad = ranks[:, pixel.argsort()], grad.movedim(1, -1)
    with torch.no_grad():  # as within a model's own `backward`
        ours = mx._C.npu_bev_pool_v2_backward(grad, depth, feat, *ranks, *runs_of(ranks[1]), *grid)
    torch.testing.assert_close(ours, torch.autograd.grad(expected, (depth, feat), grad))
