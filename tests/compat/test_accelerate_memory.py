"""Under `accelerate()`, a call that runs out of memory goes to ATen."""

import gc
import itertools

import pytest
import torch

import support as s
import voxops
from voxops import _runtime

aten = torch.ops.aten

# As torch's allocators raise them.
each_refusal = pytest.mark.parametrize(
    ("error", "text"),
    [
        (torch.OutOfMemoryError, "CUDA out of memory. Tried to allocate 2.00 MiB."),
        (RuntimeError, "DefaultCPUAllocator: not enough memory: you tried to allocate 9 bytes."),
    ],
    ids=["cuda", "cpu"],
)


def sampling():
    volume, grid = torch.randn(1, 16, 20, 20, 20), torch.rand(1, 20, 20, 20, 3)
    return lambda: aten.grid_sampler_3d(volume, grid, 0, 0, True)


def sampling_backward(layout=torch.clone):
    volume, grid = layout(torch.randn(1, 16, 20, 20, 20)), torch.rand(1, 20, 20, 20, 3)
    return lambda: aten.grid_sampler_3d_backward(volume, volume, grid, 0, 0, True, [True, True])


def pooling_backward(out=None):
    volume, grad = torch.empty(1, 1, 1, 400, 400), torch.randn(1, 1, 1, 300, 300).mT
    arguments = grad, volume, torch.randint(400 * 400, grad.shape)
    if out is None:
        return lambda: aten.adaptive_max_pool3d_backward(*arguments)
    return lambda: aten.adaptive_max_pool3d_backward.grad_input(*arguments, grad_input=out(volume))


CALLS = {
    "sampling": sampling,
    "sampling backward": sampling_backward,
    "pooling backward": pooling_backward,
    "pooling backward out": lambda: pooling_backward(lambda like: torch.full_like(like, 7)),
    "pooling backward, resized": lambda: pooling_backward(lambda like: like.new_empty(0)),
}


def with_peak_memory(call):
    """No garbage is collected meanwhile, so a tensor in a cycle would count."""
    gc.disable()
    try:
        with torch.autograd.profiler.profile(profile_memory=True) as run:
            result = call()
    finally:
        gc.enable()
    events = sorted(run.kineto_results.events(), key=lambda event: event.start_ns())
    return result, max(itertools.accumulate(event.nbytes() for event in events))


def refuse(monkeypatch, owner, name, error, text):
    """Returns a list that grows with each refusal."""
    refusals = []

    def allocate(*_, **__):
        refusals.append(name)
        raise error(text)

    monkeypatch.setattr(owner, name, allocate)
    return refusals


@each_refusal
@pytest.mark.parametrize("name", CALLS)
def test_without_scratch_aten_runs_in_no_more_than_its_own_memory(monkeypatch, name, error, text):
    call = CALLS[name]()
    expected, stock_peak = with_peak_memory(call)
    with monkeypatch.context() as patch, voxops.accelerate():
        refusals = refuse(patch, torch, "UntypedStorage", error, text)
        actual, peak = with_peak_memory(call)
    assert refusals
    assert not _runtime._scratch
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)
    assert peak == stock_peak > 0


@each_refusal
def test_nor_need_the_copy_into_atens_layout_fit(monkeypatch, error, text):
    call = sampling_backward(s.channels_last)
    expected = call()
    with monkeypatch.context() as patch, voxops.accelerate():
        refusals = refuse(patch, torch.Tensor, "contiguous", error, text)
        actual = call()
    assert refusals
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def test_another_failure_is_not_hidden(monkeypatch):
    call = sampling()
    refuse(monkeypatch, torch, "UntypedStorage", RuntimeError, "CUDA error: illegal memory access")
    with voxops.accelerate(), pytest.raises(RuntimeError, match="illegal memory access"):
        call()
