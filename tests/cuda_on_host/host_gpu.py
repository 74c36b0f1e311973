"""A pytest plugin that puts the harness in a GPU's place, and checks each call into the core.

Tensors of the toy device stand for those of cuda:1. They go to the operators' CUDA kernels, and
their capsules claim to be on that GPU. Of the rest, only what torch.cuda would answer is made up.
"""

import contextlib
import importlib.util
import itertools
import math
import os
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple
from unittest import mock

import torch

import toy_device

INDEX = 1  # not the current device, nor what a forgotten index would be
DL_CUDA = 2


class Work(NamedTuple):
    """A launch, a memset, a scan or a sort."""

    kind: str
    device: int
    stream: int
    deterministic: bool
    float_atomics: int


_handles = itertools.count(1 << 40)


@dataclass
class Machine:
    """What torch.cuda knows, and what the core has done."""

    current_device: int = 0
    streams: list = field(default_factory=lambda: [next(_handles), next(_handles)])
    allocations_left: float = math.inf
    allocations: list = field(default_factory=list)  # the device of each
    live_blocks: int = 0
    calls: set = field(default_factory=set)
    work: list = field(default_factory=list)


machine = Machine()


def reset():
    """With new streams, so that one that was remembered shows."""
    machine.__init__()


def _import(name):
    spec = importlib.util.spec_from_file_location(name, os.environ["CORE_ON_HOST"])
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


_gpu, _core = _import("gpu"), _import("voxops._core")


@contextlib.contextmanager
def _device(device):
    before = machine.current_device
    machine.current_device = device if isinstance(device, int) else INDEX
    try:
        yield
    finally:
        machine.current_device = before


class _Block:
    """From CUDA's allocator. It starts as NaN, so that a read before the first write shows."""

    def __init__(self, size):
        self._bytes = torch.full((size,), 0xFF, dtype=torch.uint8)
        _gpu.add_memory(self.data_ptr(), size)
        machine.allocations.append(machine.current_device)
        machine.live_blocks += 1

    def data_ptr(self):
        return self._bytes.data_ptr()

    def __del__(self):
        _gpu.remove_memory(self.data_ptr())
        machine.live_blocks -= 1


def _new_storage(cls, *args, **kwargs):
    if kwargs.get("device") != "cuda":
        return torch._C.StorageBase.__new__(cls, *args, **kwargs)
    machine.allocations_left -= 1
    if machine.allocations_left < 0:
        raise torch.OutOfMemoryError("CUDA out of memory")
    return _Block(*args)


_storages = {}  # of each capsule on its way to the core, by its id


def _to_dlpack(tensor, export=torch._C._to_dlpack):
    capsule = export(tensor)
    _storages[id(capsule)] = tensor.untyped_storage()
    if tensor.is_toy:
        toy_device.label_of(capsule)[:] = DL_CUDA, INDEX
    return capsule


def _checked(name, function):
    def call(*args):
        storages = [_storages.pop(id(arg)) for arg in args if id(arg) in _storages]
        devices = {storage.device.type for storage in storages}
        if devices == {"cpu"}:
            return function(*args)
        assert devices == {"toy"}, f"{name} was given host memory"
        blocks = {s.data_ptr(): s.nbytes() for s in storages if s.nbytes() > 0}
        for block in blocks.items():
            _gpu.add_memory(*block)
        _gpu.begin_call()
        try:
            return function(*args)
        finally:
            work = [Work(*entry) for entry in _gpu.end_call()]
            for address in blocks:
                _gpu.remove_memory(address)
            _check(name, work)

    return call


def _check(name, work):
    machine.calls |= {name} if work else set()
    machine.work += work
    deterministic = torch.are_deterministic_algorithms_enabled()
    assert not (deterministic and any(w.float_atomics for w in work)), f"{name}: float atomics"
    for each in work:
        assert each.device == INDEX, f"{name}: a {each.kind} on the wrong device"
        assert each.stream == machine.streams[INDEX], f"{name}: a {each.kind} on the wrong stream"
        assert each.deterministic == deterministic, f"{name}: the wrong deterministic flag"
    assert set(machine.allocations) <= {INDEX}, f"{name}: scratch on the wrong device"
    assert machine.live_blocks == 0, f"{name}: scratch was not given back"


torch.cuda.device = _device
torch.cuda.current_stream = lambda: SimpleNamespace(
    cuda_stream=machine.streams[machine.current_device]
)
torch.cuda.is_current_stream_capturing = lambda: False
torch.UntypedStorage.__new__ = _new_storage
torch.Tensor.is_cuda = property(lambda tensor: tensor.is_toy)

with mock.patch.object(torch._C, "_to_dlpack", _to_dlpack):
    import voxops

voxops._core = _core

# The stub declares all that is not a kernel.
_stub = Path(voxops.__file__).with_name("_core.pyi").read_text()
KERNELS = {n for n in dir(_core) if n[0] != "_" and not re.search(rf"(?m)^(def )?{n}\b", _stub)}
for _name in KERNELS:
    setattr(_core, _name, _checked(_name, getattr(_core, _name)))


def send_to_cuda_kernels(library, names):
    for name in names:
        kernel = torch.library.get_kernel(f"{library.ns}::{name}", "CUDA")
        library.impl(name, kernel.call_boxed, "PrivateUse1", with_keyset=True)


_operators = torch.library.Library("voxops", "IMPL")
send_to_cuda_kernels(_operators, list(torch.ops.voxops))
