"""Operators that go wrong in each way that a kernel can. A child process imports them."""

import ctypes
import os
import threading

import torch

from voxops._records import Record
from voxops._selftest.device import Device

_poisoned = False


def sound(x):
    if _poisoned:
        raise RuntimeError("CUDA error: an illegal memory access was encountered")
    return x * 2


def wrong_result(x):
    return sound(x) + 0.01


def wrong_gradient(x):
    return sound(x) + (x - x.detach())


def wrong_when_large(x):
    return sound(x) + (len(x) > 100)


def wrong_when_deterministic(x):
    return sound(x) + torch.are_deterministic_algorithms_enabled()


def exception(x):
    raise ValueError("planted")


def segfault(x):
    ctypes.string_at(0)


def poison(x):
    global _poisoned
    _poisoned = True
    return sound(x)


def silent_poison(x):
    """Its last case is wrong, and only a later call would raise."""
    global _poisoned
    _poisoned = x.dtype == torch.float16 and len(x) > 100
    return x * 2 + _poisoned


def hang(x):
    print("hanging in", os.getpid(), flush=True)
    threading.Event().wait()


def _records_of(*functions):
    return [
        Record(
            name=function.__name__,
            function=function,
            reference=lambda x: x * 2,
            inputs=lambda rows=5: {"x": torch.randn(rows, 3)},
            large={"rows": 500},
            differentiable=("x",),
            tolerance=1,
        )
        for function in functions
    ]


def sound_records():
    return _records_of(sound)


def faulty_records():
    wrong = wrong_result, wrong_gradient, wrong_when_large, wrong_when_deterministic
    return _records_of(*wrong, exception, segfault, poison, silent_poison, sound)


def fatal_records():
    return _records_of(segfault, poison, wrong_gradient)


def hanging_records():
    return _records_of(hang, sound)


def gpu_without_kernels(_):
    return Device(torch.device("cpu"), "a GPU", (torch.float32,), False, "the driver is too old")


def benchmark_cases():
    from benchmarks.case import Case
    from benchmarks.gpu_cases import GpuCase, Target

    def case(function, target):
        x = torch.ones(5)
        return GpuCase(lambda _: Case(lambda: function(x), lambda: x * 2, "peer", 0), target)

    easy = Target(ratio=1e-12, mean=("easy ones", 1e-12))
    return {
        "segfault": case(segfault, Target()),
        "poison": case(poison, Target()),
        "wrong": case(wrong_result, Target(ratio=1e-12)),
        "easy": case(sound, easy),
        "hard": case(sound, Target(ratio=1e12)),
    }
