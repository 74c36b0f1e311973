"""Times voxops beside its peers, with the default allocator and again on reused memory."""

import argparse
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest import mock

import torch

from voxops import _core
from voxops._demo.files import BadFileError

from . import report, sensors
from .cases import all_cases
from .measure import Timing, measure
from .overhead import tiny_call_seconds

# glibc then keeps freed blocks. It reads these when a process starts.
_REUSE_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 36)}


def _time(name: str, folder: Path | None, threads: int) -> Timing:
    torch.set_num_threads(threads)
    return measure(all_cases(sensors.load(folder))[name]())


def _time_in_new_process(
    name: str, folder: Path | None, threads: int, environment: dict[str, str]
) -> Timing:
    """Otherwise what earlier cases left in the heap would decide who gets fresh pages."""
    spawn = multiprocessing.get_context("spawn")
    with mock.patch.dict(os.environ, environment), ProcessPoolExecutor(1, spawn) as process:
        return process.submit(_time, name, folder, threads).result()


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("filter", nargs="*", help="run the cases whose name has all these words")
    parser.add_argument(
        "--data",
        type=Path,
        metavar="DIR",
        help="holds kitti.bin, nuscenes.pcd.bin and nuscenes.json (default: generate a scene)",
    )
    parser.add_argument("--threads", type=int, default=2, help="default: %(default)s")
    parser.add_argument("--write", action="store_true", help="put the table in docs/performance.md")
    arguments = parser.parse_args()
    if arguments.write and arguments.filter:
        parser.error("--write needs every case, so it takes no filter")
    if arguments.threads < 1:
        parser.error(f"--threads must be at least 1, got {arguments.threads}")
    return arguments


def main() -> None:
    arguments = _parse_arguments()
    try:
        scene = sensors.load(arguments.data)
    except (BadFileError, OSError) as error:
        sys.exit(f"bench: {error}")
    known = all_cases(scene)
    names = [name for name in known if all(word in name for word in arguments.filter)]
    if not names:
        wanted = " ".join(arguments.filter)
        sys.exit(f"bench: no case matches {wanted!r}; there are: {', '.join(known)}")

    setting = f"{_core.active_isa()}, {arguments.threads} threads, torch {torch.__version__}"
    print(f"{setting}, {scene.name}\n\n{report.HEADING}", flush=True)
    rows = []
    for name in names:
        job = (name, arguments.data, arguments.threads)
        fresh, reused = (_time_in_new_process(*job, extra) for extra in ({}, _REUSE_MEMORY))
        rows.append(report.Row(name, fresh, reused))
        print(rows[-1].as_text(), flush=True)
    notes = [report.bandwidths(rows), report.overheads(tiny_call_seconds())]
    print("", *notes, sep="\n")
    if arguments.write:
        report.write_table([f"{setting}, {scene.name}.", *notes], rows)
