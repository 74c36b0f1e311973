"""Varies one property at a time of a medium-sized input."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median

import torch

import voxops
from voxops._demo.timing import median_seconds

from . import jobs
from .cases import all_entries, all_jobs
from .clouds import uniform_cloud
from .jobs import Variant
from .processes import REUSE_MEMORY, in_new_process
from .suite import Options, Table

# A stock call that is quicker than this mostly measures Python's overhead.
_QUICK_SECONDS = 250e-6

_VARIANTS = {
    **{f"{c} channel{'s' * (c > 1)}": Variant(channels=c) for c in (1, 3, 4, 7, 17, 80, 256, 1280)},
    "batch 8": Variant(batch=8),
    **{f"{n:,} places": Variant(elements=n) for n in (32, 1024, 262_144)},
    "channels-last": Variant(channels_last=True),
    "float16": Variant(dtype=torch.float16),
    "bfloat16": Variant(dtype=torch.bfloat16),
}
_CLOUDS = {
    **{f"{n:,} points": Variant(elements=n) for n in (32, 256, 4096)},
    "batch 8": Variant(batch=8, elements=1024),
    "float16": Variant(elements=1024, dtype=torch.float16),
    "bfloat16": Variant(elements=1024, dtype=torch.bfloat16),
}

_Pair = tuple[str, str, list[Callable[[], object]]]  # an operator, an input, and ours and stock's
_Times = dict[str, dict[str, tuple[float, float]]]  # ours and stock's, by operator and input


def _with_channels(options: Options) -> Iterator[_Pair]:
    extra = {name: more for entry in all_entries() for name, more in entry.variants.items()}
    for (operator, make), way in itertools.product(all_jobs().items(), ("forward", "backward")):
        name = f"{operator} {way}"
        if not options.wants(name):
            continue
        for label, variant in (_VARIANTS | extra.get(operator, {})).items():
            torch.manual_seed(0)
            job = make(variant)
            _check(job)
            yield name, label, getattr(job, way)()


def _without_channels(options: Options) -> Iterator[_Pair]:
    for label, variant in _CLOUDS.items():
        torch.manual_seed(0)
        cloud = uniform_cloud(variant)
        for name, make in (item for entry in all_entries() for item in entry.on_cloud.items()):
            if options.wants(name):
                arguments = make(cloud)
                ours, stock = (
                    partial(getattr(module, name), *arguments)
                    for module in (voxops, voxops.reference)
                )
                torch.testing.assert_close(ours(), stock())
                yield name, label, [ours, stock]


def _time_everything(options: Options, setting: str) -> _Times:
    times: _Times = {}
    for name, label, calls in itertools.chain(_with_channels(options), _without_channels(options)):
        ours, stock = median_seconds(calls, rounds=5, budget=0.05)
        print(f"{setting}: {name}, {label}: {ours * 1e3:.3f} ms, {stock / ours:.2f}x", flush=True)
        times.setdefault(name, {})[label] = ours, stock
    return times


def _check(job: jobs.Job) -> None:
    """Beside stock PyTorch in float32, as its half types round at every step."""
    exact = job.stock(*(tensor.float() for tensor in job.inputs))
    ours = job.ours(*job.inputs)
    atol = max(1e-4, torch.finfo(ours.dtype).eps) * exact.abs().max().item()
    torch.testing.assert_close(ours.float(), exact, rtol=0, atol=atol)


def _summary(times: dict[str, tuple[float, float]]) -> str:
    ratios = {name: stock / ours for name, (ours, stock) in times.items() if stock > _QUICK_SECONDS}
    if not ratios:
        return "All quick"
    worst = min(ratios, key=ratios.__getitem__)
    return f"{median(ratios.values()):.1f}; {ratios[worst]:.1f} at {worst}"


def run(options: Options) -> Table:
    settings: dict[str, tuple[int, dict[str, str]]] = {
        "Default": (options.threads, {}),
        "One thread": (1, {}),
        "AVX2 on both sides": (
            options.threads,
            {"VOXOPS_ISA": "avx2", "ATEN_CPU_CAPABILITY": "avx2"},
        ),
        "Reused memory": (options.threads, REUSE_MEMORY),
    }
    if torch.backends.cpu.get_cpu_capability() != "AVX512":
        del settings["AVX2 on both sides"]
    columns = [
        in_new_process(*setting, _time_everything, options, name)
        for name, setting in settings.items()
    ]
    rows = [[name, *(_summary(column[name]) for column in columns)] for name in columns[0]]
    pairs = (pair for column in columns for times in column.values() for pair in times.values())
    excess = max((ours - stock for ours, stock in pairs if stock <= _QUICK_SECONDS), default=0)
    quick = (
        f"Inputs that stock PyTorch does in under {_QUICK_SECONDS * 1e6:.0f} µs are left out. "
        f"On those, voxops took at most {excess * 1e6:.0f} µs longer."
    )
    return Table(["Operator", *settings], rows, [quick])
