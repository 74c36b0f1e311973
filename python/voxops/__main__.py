"""`python -m voxops run`, `info`, `check` and `demo`."""

import argparse
import sys
import textwrap
from pathlib import Path
from types import ModuleType

import torch

from . import __version__, _core
from ._demo.layouts import MAX_COLUMNS, RAW_TYPES
from ._launcher import command as launcher
from ._runtime import CUDA_TURNED_OFF, HAS_CUDA, check_cuda_setting
from ._selftest.command import run_check
from .compat import _deformable_detr, _maptr, mx_driving, spconv, torch_scatter
from .compat._mmcv.patching import supported_names
from .compat._pcdet import patching as _pcdet_patching
from .compat._transformers.patching import MODELS


def _names_in(package: ModuleType) -> list[str]:
    names = (name for name in package.__all__ if not isinstance(getattr(package, name), ModuleType))
    return sorted(names, key=str.lower)


def _print_info() -> None:
    try:
        check_cuda_setting()
    except ValueError as error:
        sys.exit(f"voxops: {error}")
    print(f"voxops           {__version__}")
    print(f"torch            {torch.__version__}")
    print(f"instruction set  {_core.active_isa()} (available: {', '.join(_core.available_isas())})")
    print(f"threads          {torch.get_num_threads()}")
    print(
        f"back ends        {'cpu, cuda' if HAS_CUDA else 'cpu'}; stock PyTorch on any other device"
    )
    if CUDA_TURNED_OFF:
        print(f"{'':17}VOXOPS_CUDA=0 turns the CUDA kernels off")
    print("\nThe operators that voxops.compat.install() supplies:")
    for module, names in {
        "mmcv.ops": supported_names(),
        "mx_driving": _names_in(mx_driving),
        "mx_driving._C": mx_driving._C.__all__,
        "torch_scatter": torch_scatter.__all__,
        "spconv.pytorch": _names_in(spconv.pytorch),
        "spconv.utils": spconv.utils.__all__,
        "mmdet3d": ["bev_pool_ext", "rotate_iou", "voxel_layer"],
        "pcdet.ops": [name.rpartition(".")[2] for name in _pcdet_patching.EXTENSIONS],
        "transformers": MODELS,
        "extensions": [_deformable_detr.NAME, _maptr.NAME],
    }.items():
        print(f"{module:<17}" + f"\n{'':17}".join(textwrap.wrap(", ".join(names), 80)))


def _main() -> None:
    parser = argparse.ArgumentParser(prog="python -m voxops")
    commands = parser.add_subparsers(dest="command", required=True)
    run = commands.add_parser(
        "run",
        help="run a script, unedited, on voxops",
        usage="%(prog)s [--device {cpu,cuda}] (SCRIPT | -m MODULE | PROGRAM) [ARGUMENT ...]",
        description="Calls compat.install() and accelerate(), in child processes too, and runs it.",
        allow_abbrev=False,
    )
    run.add_argument(
        "--device",
        choices=launcher.DEVICES,
        help="where .cuda() and .npu() go; this also supplies torch_npu (default: no change)",
    )
    commands.add_parser("info", help="print the version, threads, back ends and drop-ins")
    check = commands.add_parser("check", help="test and time every operator on a device")
    check.add_argument(
        "--device", default="cpu", help="as torch names it: cuda, cuda:1, mps (default: cpu)"
    )
    demo = commands.add_parser("demo", help="run four operators on a scan, beside stock PyTorch")
    demo.add_argument(
        "scan",
        nargs="?",
        type=Path,
        metavar="SCAN",
        help="a KITTI .bin, a nuScenes .pcd.bin or an .npy (default: a generated street)",
    )
    demo.add_argument(
        "--columns",
        type=int,
        metavar="N",
        help="a raw scan's values to a point, x, y and z first (default: 4, or 5 in a .pcd.bin)",
    )
    demo.add_argument("--dtype", choices=RAW_TYPES, help="a raw scan's type (default: float32)")
    demo.add_argument(
        "--boxes",
        type=Path,
        metavar="FILE",
        help='JSON: {"boxes": [[x, y, z, dx, dy, dz, yaw], ...], "box_origin": "bottom"|"center"}',
    )
    demo.add_argument(
        "--picture",
        type=Path,
        metavar="FILE",
        default=Path("voxops-demo.png"),
        help="where to save the bird's-eye picture (default: %(default)s)",
    )
    words = sys.argv[1:]
    own = 1 + launcher.count_own_arguments(words[1:]) if words[:1] == ["run"] else len(words)
    arguments = parser.parse_args(words[:own])

    try:
        _core.active_isa()
    except ValueError as error:
        sys.exit(f"voxops: {error}")
    if arguments.command == "run":
        if words[own:] in ([], ["-m"]):
            run.error("name a script, or -m and a module")
        launcher.run(words[own:], arguments.device)
    if arguments.command == "info":
        _print_info()
        return
    if arguments.command == "check":
        try:
            sys.exit(run_check(arguments.device))
        except KeyboardInterrupt:
            print("interrupted", file=sys.stderr)
            sys.exit(130)
    _run_demo(demo, arguments)


def _run_demo(demo: argparse.ArgumentParser, arguments: argparse.Namespace) -> None:
    # Only the demo needs NumPy and Pillow.
    from ._demo.files import BadFileError
    from ._demo.pipeline import run_demo

    layout = arguments.columns, arguments.dtype
    if arguments.columns is not None and not 3 <= arguments.columns <= MAX_COLUMNS:
        demo.error(f"--columns must be from 3 to {MAX_COLUMNS}, got {arguments.columns}")
    if arguments.scan is None and layout != (None, None):
        demo.error("--columns and --dtype describe a SCAN, and none was given")
    try:
        run_demo(arguments.scan, arguments.boxes, arguments.picture, *layout)
    except BadFileError as error:
        sys.exit(f"voxops: {error}")


if __name__ == "__main__":
    _main()
