"""`accelerate(cuda=True)` and VOXOPS_CUDA, as far as they show without a GPU.

What is registered under the CUDA key runs here on CPU tensors. gpu/test_switches.py has the rest.
"""

import contextlib
import itertools
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import pytest
import torch

import support as s
import voxops
from voxops import _runtime

aten = torch.ops.aten
CUDA = torch.DispatchKeySet(torch.DispatchKey.CUDA)
VOLUME, GRID = torch.ones(1, 2, 3, 3, 3), torch.zeros(1, 2, 2, 2, 3)

needs_kernels = pytest.mark.skipif(
    not (_runtime.HAS_CUDA and torch.backends.cuda.is_built()),
    reason="needs voxops and torch built for CUDA",
)

PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["torch"])

PRELUDE = """
import contextlib, io, re, torch, voxops
from voxops.__main__ import _print_info

def in_python(namespace, key):
    "The operators whose kernel for that key voxops registered."
    names = [n for n in torch._C._dispatch_get_all_op_names() if n.startswith(namespace + "::")]
    ours = re.compile(rf"^{key}: registered at .*voxops/", re.MULTILINE)
    return [name for name in names if ours.search(torch._C._dispatch_dump(name))]

def info():
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        _print_info()
    return printed.getvalue()
"""


def in_new_process(code, setting):
    with ProcessPoolExecutor(1, PROCESSES) as process:
        start = f"import os; os.environ['VOXOPS_CUDA'] = {setting!r}"
        process.submit(exec, start + PRELUDE + code, {}).result()


@needs_kernels
@pytest.mark.parametrize("setting", ["", "1"])
def test_atens_cuda_kernels_are_left_alone_unless_asked_for(setting):
    code = """
assert in_python("voxops", "CUDA") == in_python("voxops", "CPU") != []
assert "cpu, cuda;" in info() and "VOXOPS_CUDA" not in info()
voxops.compat.install(), voxops.accelerate(), voxops.accelerate(cuda=False)
assert in_python("aten", "CUDA") == []
voxops.accelerate(cuda=True)
assert in_python("aten", "CUDA") == in_python("aten", "CPU") != []
"""
    in_new_process(code, setting)


def test_turned_off_nothing_is_registered_for_cuda():
    code = """
voxops.compat.install(), voxops.accelerate(cuda=True)
assert in_python("voxops", "CUDA") == in_python("aten", "CUDA") == []
assert in_python("aten", "CPU") != []
for name in in_python("voxops", "CPU"):
    assert re.search(r"^CUDA: .*default backend kernel", torch._C._dispatch_dump_table(name), re.M)
assert re.search(r"back ends +cpu;.*\\n +VOXOPS_CUDA=0 turns the CUDA kernels off", info())
"""
    in_new_process(code, "0")


def test_another_value_stops_only_what_needs_to_know(monkeypatch):
    code = """
with voxops.accelerate():
    assert voxops.adaptive_max_pool3d(torch.ones(1, 2, 2, 2), 1).item() == 1
info()
"""
    message = r"VOXOPS_CUDA must be 0 \(off\) or 1 \(on\), got 'OFF'$"
    with pytest.raises(SystemExit, match=f"^voxops: {message}"):
        in_new_process(code, "OFF")
    monkeypatch.setattr(_runtime, "_CUDA_SETTING", "OFF")
    for call in (lambda: voxops.accelerate(cuda=True), lambda: _runtime.runs_on_gpu.__wrapped__(0)):
        with pytest.raises(ValueError, match=message):
            call()


def test_cuda_is_a_keyword_and_a_bool():
    with pytest.raises(TypeError, match="positional"):
        voxops.accelerate(True)
    with pytest.raises(TypeError, match=r"^accelerate: cuda must be a bool, got 'no'"):
        voxops.accelerate(cuda="no")


def pools_with_ours(key):
    keys = torch.DispatchKeySet(getattr(torch.DispatchKey, key))
    # ATen's CUDA kernel refuses a CPU tensor.
    with torch.autograd.profiler.profile() as run, contextlib.suppress(RuntimeError):
        aten.adaptive_max_pool3d.default.redispatch(keys, VOLUME, (1, 1, 1))
    return any("voxops" in event.name for event in run.function_events)


@needs_kernels
@pytest.mark.parametrize("taken", [(False, True, True), (True, False, True)])
def test_handles_go_in_any_order(taken):
    for order in itertools.permutations(range(3)):
        held = {i: voxops.accelerate(cuda=cuda) for i, cuda in enumerate(taken)}
        for i in order:
            handle = held.pop(i)
            handle.remove()
            handle.remove()
            assert pools_with_ours("CPU") == bool(held)
            assert pools_with_ours("CUDA") == any(taken[other] for other in held)


def test_a_torch_without_cuda_gets_the_cpus_part(monkeypatch):
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: False)
    with voxops.accelerate(cuda=True):
        assert (pools_with_ours("CPU"), pools_with_ours("CUDA")) == (True, False)


@contextlib.contextmanager
def cuda_autocast():
    """As it acts on a CUDA tensor, which carries that key itself."""
    torch.set_autocast_enabled("cuda", True)
    try:
        with torch._C._IncludeDispatchKeyGuard(torch.DispatchKey.AutocastCUDA):
            yield
    finally:
        torch.set_autocast_enabled("cuda", False)


@needs_kernels
@s.each_half
def test_cudas_autocast_widens_nothing_below_aten(dtype):
    volume, grid = VOLUME.to(dtype), GRID.to(dtype)
    with voxops.accelerate(cuda=True), cuda_autocast():
        assert voxops.grid_sample3d(volume, grid).dtype == torch.float32  # unlike ATen's
        sampled = aten.grid_sampler_3d.default.redispatch(CUDA, volume, grid, 0, 0, True)
        grads = aten.grid_sampler_3d_backward.default.redispatch(
            CUDA, sampled, volume, grid, 0, 0, True, [True, True]
        )
        pooled, indices = aten.adaptive_max_pool3d.default.redispatch(CUDA, volume, (2, 2, 2))
        grad = aten.adaptive_max_pool3d_backward.default.redispatch(CUDA, pooled, volume, indices)
    assert {result.dtype for result in (sampled, *grads, pooled, grad)} == {dtype}
