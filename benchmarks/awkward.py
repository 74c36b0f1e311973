"""Inputs that are awkward but real, each beside an ordinary call of the same size."""

from collections.abc import Callable

import torch

from voxops._demo.timing import median_seconds

from . import sensors
from .case import Contrast
from .cases import all_entries
from .processes import REUSE_MEMORY, in_new_process
from .suite import Options, Table, with_progress


def _makers() -> dict[str, Callable[[sensors.Sensors], Contrast]]:
    return {name: make for entry in all_entries() for name, make in entry.awkward.items()}


def _row(name: str, options: Options) -> list[str]:
    torch.manual_seed(0)
    case = _makers()[name](sensors.load(options.data))
    awkward, ordinary = median_seconds(
        [case.awkward, case.ordinary], rounds=5, budget=options.seconds
    )
    times = (f"{seconds * 1e3:.1f}" for seconds in (awkward, ordinary))
    return [name, case.ordinary_name, *times, f"{awkward / ordinary:.2f}"]


def run(options: Options) -> Table:
    names = with_progress(filter(options.wants, _makers()))
    rows = [in_new_process(options.threads, REUSE_MEMORY, _row, name, options) for name in names]
    return Table(["Case", "Beside", "Time, ms", "Ordinary, ms", "Times as long"], rows)
