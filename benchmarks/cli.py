"""Times voxops beside its peers, first with the default allocator and then on reused memory."""

import argparse
import multiprocessing
import os
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import torch

from voxops import _core
from voxops._demo.files import BadFileError

from . import sensors
from .cases import all_cases
from .measure import Timing, measure, measure_bandwidth

_DOCS = Path(__file__).parent.parent / "docs" / "performance.md"
_TABLE = re.compile(r"(?<=<!-- table -->\n).*(?=<!-- end of table -->)", re.DOTALL)

# glibc then keeps freed blocks. It reads these when a process starts.
_REUSE_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 36)}


def _sensors(folder: Path | None) -> sensors.Sensors:
    return sensors.generated() if folder is None else sensors.real(folder)


def _run(
    title: str, names: list[str], folder: Path | None, threads: int
) -> tuple[str, list[Timing]]:
    """Prints each timing as it is taken. Returns the bandwidth, in words, and the timings."""
    torch.set_num_threads(threads)
    cases = all_cases(_sensors(folder))
    bandwidth = measure_bandwidth()
    summary = (
        f"{title}: reads {bandwidth.read / 1e9:.1f} GB/s, writes {bandwidth.write / 1e9:.1f} GB/s."
    )
    print(f"\n{summary}\n{'case':<42}{'ours ms':>9}{'peer ms':>10}{'ratio':>9}{'x floor':>9}  peer")
    timings = []
    for name in names:
        t = measure(cases[name](), bandwidth)
        figures = f"{t.ours * 1e3:9.2f}{t.peer * 1e3:10.1f}{t.ratio:9.1f}{t.over_floor:9.1f}"
        print(f"{name:<42}{figures}  {t.peer_name}", flush=True)
        timings.append(t)
    return summary, timings


def _write_table(
    notes: list[str], names: list[str], fresh: list[Timing], reused: list[Timing]
) -> None:
    lines = [
        *(f"- {note}" for note in notes),
        "",
        "| Operator | Case | Peer | Ours, ms | Peer, ms | Ratio | x floor | Reused: ratio | x floor |",
        "|---|---|---|--:|--:|--:|--:|--:|--:|",
    ]
    for name, t, again in zip(names, fresh, reused, strict=True):
        operator, _, case = name.rpartition(" ")
        lines.append(
            f"| {operator} | {case} | {t.peer_name} | {t.ours * 1e3:.1f} | {t.peer * 1e3:.1f} "
            f"| **{t.ratio:.1f}** | {t.over_floor:.1f} | {again.ratio:.1f} | {again.over_floor:.1f} |"
        )
    _DOCS.write_text(_TABLE.sub(lambda _: "\n".join(lines) + "\n", _DOCS.read_text()))


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument(
        "filter", nargs="*", help="run only the cases whose name has all these words"
    )
    parser.add_argument(
        "--data",
        type=Path,
        metavar="DIR",
        help="a folder with kitti.bin, nuscenes.pcd.bin and nuscenes.json (default: generate a scene)",
    )
    parser.add_argument("--threads", type=int, default=2, help="default: %(default)s")
    parser.add_argument("--write", action="store_true", help="put the table in docs/performance.md")
    arguments = parser.parse_args()
    if arguments.write and arguments.filter:
        parser.error("--write needs every case, so it takes no filter")
    try:
        scene = _sensors(arguments.data)
    except (BadFileError, OSError) as error:
        sys.exit(f"bench: {error}")
    known = all_cases(scene)
    names = [name for name in known if all(word in name for word in arguments.filter)]
    if not names:
        sys.exit(
            f"bench: no case matches {' '.join(arguments.filter)!r}; there are: {', '.join(known)}"
        )

    setting = f"{_core.active_isa()}, {arguments.threads} threads, torch {torch.__version__}, {scene.name}."
    print(setting)
    job = (names, arguments.data, arguments.threads)
    fresh_note, fresh = _run("Default allocator", *job)
    os.environ.update(_REUSE_MEMORY)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        reused_note, reused = process.submit(_run, "Reused memory", *job).result()
    if arguments.write:
        _write_table([setting, fresh_note, reused_note], names, fresh, reused)
