"""Other libraries' kernels. Each module is named after the one it needs, and has `COMPARISONS`."""

import importlib
import importlib.util
import pkgutil
import sys

import torch

from .. import sensors
from ..processes import in_new_process
from ..suite import Options, Table, with_progress


def _rows(library: str, options: Options) -> list[list[str]]:
    module, scene = importlib.import_module(f".{library}", __name__), sensors.load(options.data)
    names = [name for name in module.COMPARISONS if options.wants(f"{library} {name}")]
    label = f"{library} {importlib.import_module(library).__version__}"
    return [
        [name, label, *module.COMPARISONS[name](scene).figures(options.seconds)]
        for name in with_progress(names, f"{library}, ")
    ]


def run(options: Options) -> Table:
    known = [module.name for module in pkgutil.iter_modules(__path__)]
    installed = list(filter(importlib.util.find_spec, known))
    if not installed:
        sys.exit(f"bench: install at least one of {', '.join(known)}")
    # A process each, as some bring thread pools of their own.
    rows = [
        row
        for name in installed
        for row in in_new_process(options.threads, {}, _rows, name, options)
    ]
    notes = [f"torch {torch.__version__}."]
    if missing := [name for name in known if name not in installed]:
        notes.append(f"Not installed: {', '.join(missing)}.")
    return Table(["Case", "Library", "Ours, ms", "Theirs, ms", "Ratio"], rows, notes)
