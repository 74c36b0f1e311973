"""`accelerate(cuda=True)` and VOXOPS_CUDA on a GPU. In the rehearsal the device is the CPU."""

import contextlib
import itertools
import os
import subprocess
import sys
from functools import partial

import pytest
import torch
import torch.nn.functional as F

import voxops
from voxops import _core, _runtime
from voxops._records import all_records
from voxops._selftest.comparison import Case, assert_close, channels_last, deterministic

DEVICE = os.environ.get("VOXOPS_TEST_DEVICE", "cuda")
HALVES = [torch.float16, torch.bfloat16]
ON_GPU = DEVICE == "cuda"


@contextlib.contextmanager
def calls_to_the_core():
    """The names of the operators' bindings that are called, on autograd's threads too."""
    called = set()

    def watched(name, binding):
        return lambda *args: (called.add(name), binding(*args))[1]

    with pytest.MonkeyPatch.context() as patch:
        for name, binding in list(vars(_core).items()):
            if callable(binding) and name != "advise_huge_pages":
                patch.setattr(_core, name, watched(name, binding))
        yield called


def train(volume_type=torch.float32, grid_type=torch.float32, context=contextlib.nullcontext):
    """The results and gradients of both of ATen's operators."""
    torch.manual_seed(0)
    volume = torch.randn(2, 16, 6, 9, 11).to(DEVICE, volume_type).requires_grad_()
    grid = (torch.rand(2, 3, 7, 10, 3) * 2 - 1).to(DEVICE, grid_type).requires_grad_()
    with context():
        results = F.grid_sample(volume, grid, align_corners=True), F.adaptive_max_pool3d(volume, 3)
        return *results, *torch.autograd.grad(sum(r.sum() for r in results), (volume, grid))


BINDINGS = {
    "grid_sample3d",
    "grid_sample3d_backward",
    "adaptive_max_pool3d",
    "adaptive_max_pool3d_backward",
}


def test_only_a_handle_that_asks_for_cuda_gets_it():
    def ours_in_training():
        with calls_to_the_core() as called:
            assert_close(train(), expected)
        return called & BINDINGS

    expected, unasked = train(), set() if ON_GPU else BINDINGS
    with voxops.accelerate():
        assert ours_in_training() == unasked
        with voxops.accelerate(cuda=True):
            assert ours_in_training() == BINDINGS
        assert ours_in_training() == unasked
    assert not ours_in_training()


@pytest.mark.parametrize("half", HALVES, ids=str)
def test_autocast_gives_atens_types(half):
    for types in itertools.product([half, torch.float32], repeat=2):
        run = partial(train, *types, partial(torch.autocast, DEVICE, half))
        expected = run()
        with voxops.accelerate(cuda=True), calls_to_the_core() as called:
            actual = run()
        assert called >= BINDINGS
        assert [(t.dtype, t.stride()) for t in actual] == [(t.dtype, t.stride()) for t in expected]


@contextlib.contextmanager
def room_for(size):
    """torch may take only this many more bytes of the GPU. A rehearsal has no limit."""
    if not ON_GPU:
        yield
        return
    torch.cuda.empty_cache()
    _, total = torch.cuda.mem_get_info()
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + size) / total)
    try:
        yield
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


def assert_aten_steps_in(volume, grid, spare_bytes):
    """With room for the gradients and `spare_bytes`, which is too little for ours."""
    grad = torch.randn(*volume.shape[:2], *grid.shape[1:4])
    torch.cuda.empty_cache()  # or an input could keep a large free block within reach
    inputs = [tensor.to(DEVICE) for tensor in (grad, volume, grid)]
    backward = partial(torch.ops.aten.grid_sampler_3d_backward, *inputs, 0, 0, True, [True, True])
    expected = [gradient.cpu() for gradient in backward()]
    refusals = torch.cuda.memory_stats().get("num_ooms", 0)
    with voxops.accelerate(cuda=True), room_for(volume.nbytes + grid.nbytes + spare_bytes):
        actual = backward()
    assert not ON_GPU or torch.cuda.memory_stats()["num_ooms"] > refusals
    assert not _runtime._scratch
    assert_close(actual, expected)


def test_aten_runs_when_a_copy_does_not_fit():
    """The volume is channels-last, and ATen's gradient is not, so ours is copied."""
    volume = channels_last(torch.randn(1, 64, 64, 64, 64))
    assert_aten_steps_in(volume, torch.rand(1, 4, 4, 4, 3) * 2 - 1, volume.nbytes // 2)


@pytest.mark.filterwarnings("ignore:.*does not have a deterministic implementation")
def test_aten_runs_when_scratch_does_not_fit():
    """Our deterministic backward pass sorts each sample's eight taps, in scratch."""
    volume, grid = torch.randn(1, 1, 64, 64, 64), torch.rand(1, 64, 128, 128, 3) * 2 - 1
    with deterministic():
        torch.set_deterministic_debug_mode("warn")  # which lets ATen's run
        assert_aten_steps_in(volume, grid, 16 << 20)


def run_everything():
    """Compares each operator with the CPU. Prints the bindings that the device's calls reached."""
    samples = [(record, Case().draw(record)) for record in all_records()]
    expected = [sample.evaluate(record.function) for record, sample in samples]
    with voxops.accelerate(cuda=True), calls_to_the_core() as called:
        train()
        actual = [sample.to(DEVICE).evaluate(record.function) for record, sample in samples]
    assert_close(actual, expected)
    print(*sorted(called))


def test_turned_off_no_kernel_runs():
    called = subprocess.check_output(
        [sys.executable, __file__], env=os.environ | {"VOXOPS_CUDA": "0"}, text=True
    )
    assert bool(called.split()) != ON_GPU


if __name__ == "__main__":
    run_everything()
