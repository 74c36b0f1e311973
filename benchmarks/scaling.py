"""Time and peak memory at a usual size, and at ten times that."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

import voxops
from voxops._demo.timing import median_seconds

from . import jobs, sensors
from .cases import all_entries, all_jobs
from .clouds import Streets, streets
from .memory import peak_bytes
from .processes import REUSE_MEMORY, in_new_process
from .suite import Options, Table, with_progress

_Call = Callable[[], object]


def _step(make: Callable[[jobs.Variant], jobs.Job], variant: jobs.Variant) -> _Call:
    job = make(variant)
    leaves = [tensor.requires_grad_() for tensor in job.inputs]
    grad = torch.randn_like(job.ours(*leaves))
    return lambda: torch.autograd.grad(job.ours(*leaves), leaves, grad)


def _search(name: str, arguments: Callable[[Streets], tuple[object, ...]], scene: Streets) -> _Call:
    return partial(getattr(voxops, name), *arguments(scene))


def _calls(folder: Path | None, times: int) -> dict[str, Callable[[], _Call]]:
    variant, scene = jobs.Variant(elements=262_144 * times), streets(sensors.load(folder), times)
    searches = (item for entry in all_entries() for item in entry.on_streets.items())
    return {
        **{
            f"{name}, both ways": partial(_step, make, variant) for name, make in all_jobs().items()
        },
        **{name: partial(_search, name, arguments, scene) for name, arguments in searches},
    }


def _rows(options: Options) -> list[list[str]]:
    torch.manual_seed(0)
    usual, large = (_calls(options.data, times) for times in (1, 10))
    rows = []
    for name in with_progress(filter(options.wants, usual)):
        calls = usual[name](), large[name]()
        peaks = [peak_bytes(call) for call in calls]
        times = median_seconds(calls, rounds=5, budget=options.seconds)
        figures = times[0] * 1e3, times[1] / times[0], peaks[0] / 1e6, peaks[1] / peaks[0]
        rows.append([name, *(f"{figure:.1f}" for figure in figures)])
    return rows


def run(options: Options) -> Table:
    # Otherwise only the larger size would get fresh pages.
    rows = in_new_process(options.threads, REUSE_MEMORY, _rows, options)
    return Table(["Operator", "Time, ms", "Grows by", "Peak, MB", "Grows by"], rows)
