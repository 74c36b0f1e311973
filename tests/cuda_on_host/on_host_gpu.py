"""From the public functions down to the CUDA kernels. from_python.sh.in runs this.

host_gpu.py checks the device, stream, scratch and mode of every call. These tests add the results.
"""

import contextlib
import os
import signal
from functools import partial

import pytest
import torch
import torch.nn.functional as F

import host_gpu
import support as s
import toy_device
import voxops
from host_gpu import machine
from records import RECORDS, each_record, each_variant, with_fewer_gradients
from voxops import _core, _runtime
from voxops.compat import mx_driving

pytestmark = pytest.mark.filterwarnings("error:voxops")  # so nothing falls back unnoticed

each_mode = pytest.mark.parametrize("mode", [False, True], ids=["quick", "deterministic"])


@pytest.fixture(autouse=True)
def _fresh_machine():
    yield
    torch._C._set_deterministic_algorithms(False)
    toy_device.hooks.clear()
    host_gpu.reset()


def set_deterministic(mode):
    torch._C._set_deterministic_algorithms(mode)  # the public function imports Inductor


def record_of(name):
    (record,) = (record for record in RECORDS if record.name == name)
    return record


def on_gpu(record, sample=None):
    return (sample or record.sample()).to("toy").evaluate(record.function)


def assert_record_like_cpu(record, sample):
    expected, actual = sample.evaluate(record.function), on_gpu(record, sample)
    for ours, theirs in zip(actual, expected, strict=True):
        assert all(result.is_toy for result in ours)
        assert [r.stride() for r in ours] == [r.stride() for r in theirs]
    record.assert_close(actual, expected)
    assert machine.current_device == 0


def assert_like_cpu(function, *tensors):
    actual = function(*(tensor.to("toy") for tensor in tensors))
    assert machine.work
    torch.testing.assert_close([result.cpu() for result in actual], list(function(*tensors)))


@each_variant
@each_mode
def test_results_and_gradients(record, variant, mode):
    set_deterministic(mode)
    assert_record_like_cpu(record, record.sample(variant=variant))
    assert machine.work


@each_record
def test_a_half_type_with_edge_cases_and_fewer_gradients(record):
    sample = record.sample(torch.float16, edge_cases=True).map(s.channels_last)
    for each in (sample, *with_fewer_gradients(sample)):
        assert_record_like_cpu(record, each)


@pytest.mark.exhaustive
@each_variant
@each_mode
@s.each_float
def test_every_type(record, variant, mode, dtype):
    set_deterministic(mode)
    assert_record_like_cpu(record, record.sample(dtype, variant=variant, edge_cases=True))


@each_record
def test_a_size_of_zero(record):
    for size in sorted(record.sizes.keys() - record.must_not_be_empty):
        assert_record_like_cpu(record, record.sample(sizes={size: 0}))


def test_the_records_reach_every_binding_and_each_kind_of_work():
    for record in RECORDS:
        on_gpu(record)
    only_on_cpu = {"sparse_conv", "sparse_conv_weight_backward"}  # a GPU's products are torch's
    assert machine.calls == host_gpu.KERNELS - only_on_cpu
    assert {work.kind for work in machine.work} == {"launch", "memset", "scan", "sort"}
    assert any(work.float_atomics for work in machine.work)
    assert machine.allocations


@each_record
def test_only_a_size_that_depends_on_the_data_is_waited_for(record):
    waits = []

    def watch(op, tensors):
        if op is torch.ops.aten._copy_from.default:
            waits.append(tensors[1].is_cpu)
        elif op is torch.ops.aten.index.Tensor:
            waits.append(any(index.dtype == torch.bool for index in tensors[1:]))
        else:
            tags = torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape
            waits.append(any(tag in op.tags for tag in tags))

    sample = record.sample().to("toy")
    toy_device.hooks.append(watch)
    sample.evaluate(record.function)
    assert sum(waits) == record.sized_by_data


@each_record
def test_scratch_is_given_back_wherever_the_allocator_refuses(record):
    set_deterministic(True)  # which takes the most
    sample = record.sample()
    on_gpu(record, sample)
    for granted in range(len(machine.allocations)):
        machine.allocations_left = granted
        with pytest.raises(torch.OutOfMemoryError, match="cannot allocate memory for"):
            on_gpu(record, sample)
        assert (_runtime._scratch, machine.current_device) == ({}, 0)


def test_lengths_may_stay_on_the_cpu():
    search = partial(voxops.knn, k=3, lengths=torch.tensor([2, 7]), query_lengths=[3, 1])
    assert_like_cpu(search, torch.rand(9, 3), torch.rand(4, 3))


def test_tables_of_maps_may_stay_on_the_cpu():
    def attend(value, *samples):
        return [voxops.deformable_attention(value, [(2, 3)], *samples, starts=torch.tensor([1]))]

    assert_like_cpu(
        attend, torch.randn(1, 7, 2, 4), torch.rand(1, 3, 2, 1, 2, 2), torch.rand(1, 3, 2, 1, 2)
    )


@each_record
def test_a_tensor_left_on_the_cpu_never_reaches_the_core(record):
    sample = record.sample()
    call, tensors = sample.bind(record.function), sample.to("toy").tensors
    for i, stray in enumerate(sample.tensors if len(tensors) > 1 else ()):
        tables = (
            v for n, v in sample.arguments.items() if n.endswith(("lengths", "shapes", "starts"))
        )
        if any(stray is table for table in tables):
            continue
        with pytest.raises(ValueError, match="must be on"):
            call(*tensors[:i], stray, *tensors[i + 1 :])
    assert machine.work == []


def test_drivingsdk_calls():
    def pool(coords, features):
        output, memo = features.new_zeros(2, 5, 6, 5), torch.full_like(coords, -1)
        mx_driving._C.voxel_pooling_train(features, coords, output, memo, 2, 50, 5, 6, 5, 4)
        grad = output.movedim(-1, 1)
        return output, memo, mx_driving._C.voxel_pool_train_backward(grad, memo, 2, 50, 5, 5, 6)

    assert_like_cpu(pool, torch.randint(7, (2, 50, 3)).int(), torch.randn(2, 50, 5))


@each_mode
def test_bev_pool(mode):
    def pool(depth, feat, ranks, starts, lengths, grad):
        def forward(*factors):
            return mx_driving.bev_pool_v2(*factors, *ranks, (2, 1, 3, 4, 5), starts, lengths)

        return s.with_gradients(forward, [depth, feat], grad)

    set_deterministic(mode)
    intervals = torch.tensor([[0, 30, 10], [9, 10, 20]])
    inputs = torch.rand(24), torch.randn(24, 5), torch.randint(24, (3, 40)), *intervals
    assert_like_cpu(pool, *inputs, torch.randn(2, 5, 1, 3, 4))


@pytest.mark.skipif(not torch.backends.cuda.is_built(), reason="ATen has no CUDA kernels")
@pytest.mark.parametrize(("padding", "mode"), [("zeros", False), ("reflection", True)])
def test_accelerate(padding, mode):
    def model(volume, grid):
        return F.adaptive_max_pool3d(F.grid_sample(volume, grid, "bilinear", padding, True), 2)

    set_deterministic(mode)
    inputs = torch.randn(2, 3, 4, 5, 6), torch.randn(2, 3, 4, 5, 3), torch.randn(2, 3, 2, 2, 2)
    names = ["grid_sampler_3d", "adaptive_max_pool3d"]
    with voxops.accelerate(cuda=True), torch.library._scoped_library("aten", "IMPL") as aten:
        host_gpu.send_to_cuda_kernels(aten, [*names, *(f"{name}_backward" for name in names)])
        assert_like_cpu(lambda *a: s.with_gradients(model, a[:2], a[2]), *inputs)
    assert len(machine.calls) == 4


# Faults, planted in the real path. Each must be caught.


@contextlib.contextmanager
def attached(**changes):
    """Hands the core other functions than _runtime.py did."""
    threads = [_runtime._torch_symbol(f"torch_{n}") for n in ("parallel_for", "get_num_threads")]
    real = {
        "allocate": _runtime._allocate_scratch,
        "free": _runtime._scratch.pop,
        "cuda_state": _runtime._cuda_state,
    }
    _core.attach_torch(*threads, *(real | changes).values())
    try:
        yield
    finally:
        _runtime._scratch.clear()
        _core.attach_torch(*threads, *real.values())


def relabel(monkeypatch, name, label):
    """As if the binding took its device from somewhere else."""
    kernel = getattr(_core, name)

    def relabelled(first, *rest):
        toy_device.label_of(first)[:] = label
        kernel(first, *rest)

    monkeypatch.setattr(_core, name, relabelled)


def last_words_of(job):
    """What a copy of this process reports as `job` ends it."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.dup2(writing, 2)
            job()
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as report:
        words = next((line for line in report if "ERROR" in line), "")
        os.kill(child, signal.SIGKILL)  # naming the frames would take seconds
    os.waitpid(child, 0)
    return words


def test_swapped_arguments_are_caught(monkeypatch):
    """These two have one shape and type, so only the result tells."""
    record, kernel = record_of("box_iou3d"), _core.box_iou3d
    sample = record.sample(sizes=dict.fromkeys(record.sizes, 4))
    expected = sample.evaluate(record.function)
    record.assert_close(on_gpu(record, sample), expected)
    monkeypatch.setattr(_core, "box_iou3d", lambda a, b, *rest: kernel(b, a, *rest))
    with pytest.raises(AssertionError, match=r"not (close|equal)"):
        record.assert_close(on_gpu(record, sample), expected)


def test_the_default_stream_is_caught():
    with attached(cuda_state=lambda: (0, False)), pytest.raises(AssertionError, match="stream"):
        on_gpu(record_of("knn"))


def test_a_device_that_torch_has_not_made_current_is_caught(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device", contextlib.nullcontext)
    with pytest.raises(AssertionError, match="wrong stream"):
        on_gpu(record_of("knn"))


def test_a_wrong_device_in_the_core_is_caught(monkeypatch):
    relabel(monkeypatch, "knn", (host_gpu.DL_CUDA, 0))
    with pytest.raises(AssertionError, match="launch on the wrong device"):
        on_gpu(record_of("knn"))


def test_scratch_on_another_device_is_caught():
    def allocate(*args):
        with torch.cuda.device(0):
            return _runtime._allocate_scratch(*args)

    with attached(allocate=allocate), pytest.raises(AssertionError, match="scratch on the wrong"):
        on_gpu(record_of("splat_plan"))


def test_scratch_on_the_host_is_caught():
    job = partial(on_gpu, record_of("splat_plan"))
    assert last_words_of(job) == ""
    with attached(allocate=lambda size, _: _runtime._allocate_scratch(size, "cpu")):
        assert "use-after-poison" in last_words_of(job)


def test_leaked_scratch_is_caught():
    with attached(free=id), pytest.raises(AssertionError, match="not given back"):
        on_gpu(record_of("splat_plan"))


@pytest.mark.parametrize(
    ("name", "sign"),
    [("knn", "deterministic flag"), ("adaptive_max_pool3d_backward", "float atomics")],
)
def test_a_dropped_deterministic_flag_is_caught(name, sign):
    set_deterministic(True)
    dropped = attached(cuda_state=lambda: (_runtime._cuda_state()[0], False))
    with dropped, pytest.raises(AssertionError, match=sign):
        on_gpu(record_of(name))


def test_a_host_read_of_device_memory_is_caught(monkeypatch):
    relabel(monkeypatch, "knn", (1, 0))  # so the CPU's kernel runs
    assert "use-after-poison" in last_words_of(partial(on_gpu, record_of("knn")))


def test_a_host_tensor_beside_device_ones_is_caught(monkeypatch):
    pad = torch.constant_pad_nd  # makes the offsets of stacked clouds
    monkeypatch.setattr(torch, "constant_pad_nd", lambda sizes, *rest: pad(sizes.cpu(), *rest))
    with pytest.raises(AssertionError, match="was given host memory"):
        on_gpu(record_of("knn_stacked"))
