"""The operators on a device with no kernel. test_devices.py runs this in a process of its own."""

import itertools
import warnings
from functools import partial

import pytest
import torch

import support as s
import toy_device
import voxops
from benchmarks import sensors, workloads
from model import every_operator, on_one_scan, results_and_gradients, scene
from voxops.compat import mx_driving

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


def trained(*inputs):
    return results_and_gradients(every_operator, inputs)


def test_results_that_the_data_sizes():
    assert_like_cpu(lambda *inputs: results_and_gradients(on_one_scan, inputs), *scene(boxes=20))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_results_and_gradients(dtype):
    coords, *others = scene()
    assert_like_cpu(trained, coords, *(tensor.to(dtype) for tensor in others))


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


def test_second_derivatives():
    def penalty(coords, features, grid, points, boxes):
        leaves = [leaf.detach().requires_grad_() for leaf in (features, grid, points)]
        results = every_operator(coords, *leaves, boxes)
        first = torch.autograd.grad(
            sum(r.square().sum() for r in results[:3]), leaves, create_graph=True
        )
        return torch.autograd.grad(sum(grad.square().sum() for grad in first), leaves)

    coords, *others = scene()
    assert_like_cpu(penalty, coords, *(tensor.double() for tensor in others))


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


@pytest.mark.parametrize("empty", ["batches", "channels", "boxes"])
def test_empty_axes(empty):
    assert_like_cpu(trained, *scene(**{empty: 0}))


def test_the_checks_are_the_same():
    _, features, grid, points, boxes = on_toy(*scene())
    with pytest.raises(ValueError, match=r"boxes must have shape \(B, M, 7\), got \(2, 3, 6\)"):
        voxops.roipoint_pool3d(points, features, boxes[..., :6])
    with pytest.raises(TypeError, match="coords must be int32 or int64, got float32"):
        voxops.voxel_pool(points, features, (2, 2, 2))
    with pytest.raises(ValueError, match="grid must be on toy:0 like the others, got cpu"):
        voxops.grid_sample3d(grid, grid.cpu())
    grad, out = on_toy(torch.ones(1, 2, 1, 1, 1), torch.ones(1, 2, 2, 2, 2))
    with pytest.raises(IndexError, match=r"indices must lie in \[0, 8\), got 8"):
        voxops.adaptive_max_pool3d_backward(grad, out, grad.long() * 8, out=out)
    assert out.cpu().eq(1).all()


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


def test_a_device_without_float64_runs_float32(hooks):
    def refuse(op, tensors):
        if any(tensor.dtype == torch.float64 for tensor in tensors):
            raise TypeError("this device doesn't support float64")

    hooks.append(refuse)
    assert_like_cpu(trained, *scene())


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


def test_other_failures_are_not_hidden(hooks):
    def exhaust(op, tensors):
        if "scatter_add" in op.name():
            raise torch.OutOfMemoryError("out of memory")

    hooks.append(exhaust)
    with pytest.raises(torch.OutOfMemoryError):
        voxops.voxel_pool(*on_toy(*scene()[:2]), (2, 2, 2))


def test_no_temporary_outgrows_the_job(hooks):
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
