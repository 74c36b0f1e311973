"""Times voxops beside its peers."""

import argparse
import sys
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import torch

from voxops import _core
from voxops._demo.files import BadFileError

from . import chart, sensors
from .suite import CHART, PAGE, Options, Table

_SUITES = {
    "headline": "cases from published models",
    "sweep": "channels, sizes, types and settings",
    "scaling": "ten times the size",
    "awkward": "awkward data beside ordinary data",
    "rivals": "torch.compile and ONNX Runtime",
    "libraries": "whichever of Open3D, spconv, torchvision and others are installed",
    "mmcv": "needs a compiled mmcv",
}


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("filter", nargs="*", help="run the cases whose name has all these words")
    parser.add_argument(
        "--suite",
        choices=_SUITES,
        default="headline",
        help="; ".join(map(": ".join, _SUITES.items())) + " (default: %(default)s)",
    )
    parser.add_argument(
        "--data",
        type=Path,
        metavar="DIR",
        help="holds kitti.bin, nuscenes.pcd.bin and nuscenes.json (default: generate a scene)",
    )
    parser.add_argument("--threads", type=int, default=2, help="default: %(default)s")
    parser.add_argument(
        "--seconds",
        type=float,
        default=0.25,
        help="how long to time each case; more is steadier (default: %(default)s)",
    )
    parser.add_argument(
        "--write", action="store_true", help="put the table in docs/guide/performance.md"
    )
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
    options = Options(arguments.filter, arguments.data, arguments.threads, arguments.seconds)
    table: Table = import_module(f".{arguments.suite}", __package__).run(options)
    if not table.rows:
        sys.exit(
            f"bench: no case matches {' '.join(options.words)!r}; see docs/guide/performance.md"
        )

    if arguments.suite == "headline":
        setting = f"{_core.active_isa()}, {options.threads} threads, torch {torch.__version__}"
        table = replace(table, notes=[f"{setting}, {scene.name}.", *table.notes])
    print(f"\n{table.as_text()}")
    if arguments.write:
        table.write(arguments.suite, PAGE)
        if arguments.suite == "headline":
            chart.draw(table, CHART)
