"""The operators on a device with no kernel. test_devices.py runs this in a process of its own."""

import contextlib
import itertools
import warnings
from functools import partial

import pytest
import torch
from torch.utils import _pytree as pytree

import support as s
import toy_device
import toy_operators
import voxops
from benchmarks import sensors, workloads
from records import RECORDS, each_differentiable, each_record, each_variant
from voxops.compat import mx_driving
from voxops.reference._common.pairs import PAIRS_AT_ONCE

pytestmark = pytest.mark.filterwarnings("error:voxops")  # so nothing falls back unnoticed


@pytest.fixture
def hooks():
    yield toy_device.hooks
    toy_device.hooks.clear()


def on_toy(*tensors):
    return [tensor.to("toy") for tensor in tensors]


def assert_like_cpu(function, *tensors, **tolerances):
    expected, actual = function(*tensors), function(*on_toy(*tensors))
    assert all(result.is_toy for result in actual)
    assert [r.stride() for r in actual] == [r.stride() for r in expected]
    torch.testing.assert_close([r.cpu() for r in actual], list(expected), **tolerances)


def assert_record_like_cpu(record, sample):
    expected, actual = (each.evaluate(record.function) for each in (sample, sample.to("toy")))
    for ours, theirs in zip(actual, expected, strict=True):
        assert all(result.is_toy for result in ours)
        assert [r.stride() for r in ours] == [r.stride() for r in theirs]
    record.assert_close(actual, expected)


def scene():
    """coords, features, grid, points, boxes."""
    points = torch.rand(2, 50, 3) * 7
    grid, boxes = torch.rand(2, 3, 4, 7, 3), torch.rand(2, 3, 7)
    return points.int(), torch.randn(2, 50, 5), grid, points, boxes


@each_record
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_results_and_gradients(record, dtype):
    assert_record_like_cpu(record, record.sample(dtype))


@pytest.mark.exhaustive
@each_variant
def test_every_variant_with_edge_cases(record, variant):
    assert_record_like_cpu(record, record.sample(variant=variant, edge_cases=True))


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "sampling",
    [
        *itertools.product(
            ["trilinear", "nearest", "tricubic"], ["zeros", "border", "reflection"], [False, True]
        )
    ],
    ids=str,
)
def test_every_sampling(sampling):
    def sample(volume, grid, grad):
        return s.with_gradients(
            lambda *a: voxops.grid_sample3d(*a, *sampling), [volume, grid], grad
        )

    grid = s.sprinkled((torch.randn(2, 3, 4, 5, 3) * 16).round() / 16, s.NON_FINITE)
    volume, grad = s.channels_last(torch.randn(2, 3, 5, 4, 9)), torch.randn(2, 3, 3, 4, 5)
    assert_like_cpu(sample, volume.double(), grid.double(), grad.double())


@each_differentiable
def test_second_derivatives(record):
    sample = record.sample(torch.float64)

    def penalty(*tensors):
        pairs = zip(tensors, sample.needs_gradient, strict=True)
        tensors = [tensor.detach().requires_grad_(needed) for tensor, needed in pairs]
        leaves = [tensor for tensor in tensors if tensor.requires_grad]
        loss = sample.bind(record.function)(*tensors)[0].square().sum()
        first = torch.autograd.grad(loss, leaves, create_graph=True)
        return torch.autograd.grad(sum(grad.square().sum() for grad in first), leaves)

    assert_like_cpu(penalty, *sample.tensors)


@s.each_half
def test_half_types_accumulate_in_float32(dtype):
    volume, grid, grad = on_toy(
        torch.ones(1, 1, 3, 3, 3, dtype=dtype),
        torch.zeros(1, 1, 1, 4096, 3),
        torch.ones(1, 1, 1, 1, 4096, dtype=dtype),
    )
    sums = s.with_gradients(voxops.grid_sample3d, [volume, grid], grad)[1]
    pooled = voxops.voxel_pool(grid.int(), grad.view(1, -1, 1), (1, 1, 1))
    assert (sums.dtype, sums.max().item(), pooled.item()) == (dtype, 4096, 4096)


@pytest.mark.parametrize(
    ("record", "size"),
    [
        pytest.param(record, size, id=f"{record.name}-{size}")
        for record in RECORDS
        for size in record.sizes
        if size not in record.must_not_be_empty
    ],
)
def test_a_size_of_zero(record, size):
    assert_record_like_cpu(record, record.sample(sizes={size: 0}))


def test_the_checks_are_the_same():
    _, features, grid, points, boxes = on_toy(*scene())
    with pytest.raises(ValueError, match=r"boxes must .* \(B, M, 7 or more\), got \(2, 3, 6\)"):
        voxops.roipoint_pool3d(points, features, boxes[..., :6])
    with pytest.raises(TypeError, match="coords must be int32 or int64, got float32"):
        voxops.voxel_pool(points, features, (2, 2, 2))
    with pytest.raises(ValueError, match="grid must be on toy:0 like the others, got cpu"):
        voxops.grid_sample3d(grid, grid.cpu())
    grad, out = on_toy(torch.ones(1, 2, 1, 1, 1), torch.ones(1, 2, 2, 2, 2))
    with pytest.raises(IndexError, match=r"indices must lie in \[0, 8\), got 8"):
        voxops.adaptive_max_pool3d_backward(grad, out, grad.long() * 8, out=out)
    assert out.cpu().eq(1).all()


def test_lengths_may_stay_on_the_cpu():
    points, queries, lengths = torch.rand(9, 3), torch.rand(4, 3), torch.tensor([2, 7])
    search = partial(voxops.knn, k=3, query_lengths=[3, 1])
    assert_like_cpu(partial(search, lengths=lengths), points, queries)
    for wrong in (lengths + 1, *on_toy(lengths + 1)):
        with pytest.raises(ValueError, match="lengths must add up to the 9 rows of points, got 11"):
            search(*on_toy(points, queries), lengths=wrong)
    with pytest.raises(ValueError, match="lengths must be on cpu, got toy:0"):
        search(points, queries, lengths=lengths.to("toy"))


def test_drivingsdk_calls():
    def pool(coords, features, output, memo):
        mx_driving._C.voxel_pooling_train(features, coords, output, memo, 2, 50, 5, 6, 5, 4)
        grad = output.movedim(-1, 1)
        return output, memo, mx_driving._C.voxel_pool_train_backward(grad, memo, 2, 50, 5, 5, 6)

    coords, features, *_ = scene()
    buffers = torch.zeros(2, 5, 6, 5), torch.full_like(coords, -1)
    assert_like_cpu(
        lambda *a: pool(*a[:2], *(t.clone() for t in a[2:])), coords, features, *buffers
    )


def test_bev_pool():
    def pool(depth, feat, ranks, starts, lengths, grad):
        shape = (2, 1, 3, 4, 5)
        return s.with_gradients(
            lambda *a: mx_driving.bev_pool_v2(*a, *ranks, shape, starts, lengths),
            [depth, feat],
            grad,
        )

    intervals = torch.tensor([[0, 30, 10], [9, 10, 20]])
    inputs = torch.rand(24), torch.randn(24, 5), torch.randint(24, (3, 40)), *intervals
    assert_like_cpu(pool, *inputs, torch.randn(2, 5, 1, 3, 4))


@each_record
def test_a_device_without_float64_runs_float32(record, hooks):
    def refuse(op, tensors):
        if any(tensor.dtype == torch.float64 for tensor in tensors):
            raise TypeError("this device doesn't support float64")

    hooks.append(refuse)
    fallback = pytest.warns(UserWarning, match="will use the CPU")
    with fallback if record.needs_float64 else contextlib.nullcontext():
        assert_record_like_cpu(record, record.sample())


@pytest.mark.parametrize(
    ("dtype", "error"),
    [
        (torch.float16, NotImplementedError("no kernel")),
        (torch.bfloat16, RuntimeError("call failed: self not implemented for DT_BFLOAT16")),
    ],
)
def test_what_the_device_lacks_is_done_on_the_cpu_with_one_warning(hooks, dtype, error):
    def refuse(op, tensors):
        if "max_pool" in op.name() or "scatter_add" in op.name():
            raise error

    def pool(volume, fitting, resized):
        values, indices = voxops.adaptive_max_pool3d(volume, 2, True)
        for out in (fitting, resized):
            assert voxops.adaptive_max_pool3d_backward(values, volume, indices, out=out) is out
        return values, indices, fitting, resized

    hooks.append(refuse)
    volume = torch.randn(2, 3, 4, 5, 6, dtype=dtype)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(2):
            assert_like_cpu(lambda v: pool(v, torch.ones_like(v), v.new_empty(0)), volume)
    assert [str(warning.message).split(",")[0] for warning in caught] == [
        "voxops.adaptive_max_pool3d cannot run on toy",
        "voxops.adaptive_max_pool3d_backward cannot run on toy",
    ]


@pytest.mark.parametrize("name", toy_operators.CASES)
def test_optional_tensors_and_lists(name):
    ours, stock, draw = toy_operators.CASES[name]
    args = draw()
    toy_operators.calls.clear()
    results = ours(*pytree.tree_map_only(torch.Tensor, lambda t: t.to("toy"), args))
    assert [call.split()[0] for call in toy_operators.calls] == ["portable"]
    torch.testing.assert_close(pytree.tree_map(torch.Tensor.cpu, results), stock(*args))


def test_lists_go_to_the_cpu_and_back():
    def gate(first, second, mask):
        return toy_operators.gate_on_cpu(3, [first, second], mask)

    _, levels, mask = toy_operators.gate_arguments()
    with pytest.warns(UserWarning, match="gate_on_cpu cannot run on toy"):
        assert_like_cpu(gate, *levels, mask)


def test_other_failures_are_not_hidden(hooks):
    def exhaust(op, tensors):
        if "scatter_add" in op.name():
            raise torch.OutOfMemoryError("out of memory")

    hooks.append(exhaust)
    with pytest.raises(torch.OutOfMemoryError):
        voxops.voxel_pool(*on_toy(*scene()[:2]), (2, 2, 2))


@pytest.mark.exhaustive
def test_no_temporary_outgrows_the_job(hooks, monkeypatch):
    # An accelerator's own chunk is larger than these jobs.
    monkeypatch.setitem(PAIRS_AT_ONCE, "accelerator", PAIRS_AT_ONCE["cpu"])
    sizes = []
    hooks.append(lambda op, tensors: sizes.extend(t.untyped_storage().nbytes() for t in tensors))

    volume, grid = workloads.grid_sample("scattered")
    points, features, boxes, slots = workloads.roipoint_pool("sweeps", sensors.load(None))
    for function, tensors in [
        (
            lambda v, g: s.with_gradients(voxops.grid_sample3d, [v, g], v.view(1, 32, 1, 1, -1)),
            (volume, grid),
        ),
        (partial(voxops.roipoint_pool3d, num_samples=slots), (points, features, boxes)),
    ]:
        sizes.clear()
        assert_like_cpu(function, *tensors, rtol=1e-4, atol=1e-2)
        assert max(sizes) < 2 * sum(tensor.nbytes for tensor in tensors)
