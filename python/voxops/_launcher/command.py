"""Turns this process into the script's own, so that nothing stands between it and its caller.

All that differs is the environment, which has Python load `site/sitecustomize.py`. Child processes
inherit that.
"""

import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import torch

DEVICES = "cpu", "cuda"

_SITE = Path(__file__).with_name("site")


def own_arguments(arguments: Sequence[str]) -> int:
    """How many of those after `run` are the launcher's. The rest are never parsed."""
    count = 0
    while count < len(arguments) and arguments[count][:1] == "-" and arguments[count] != "-m":
        count += 2 if arguments[count] == "--device" else 1
    return count


def run(command: Sequence[str], device: str | None) -> NoReturn:
    """`command` starts with a script, with -m and a module, or with a program on PATH."""
    if sys.flags.ignore_environment or sys.flags.no_site:
        sys.exit("voxops: run works through PYTHONPATH and site, which -E, -I and -S turn off")
    if device == "cuda" and not torch.cuda.is_available():
        sys.exit("voxops: --device cuda needs a GPU, and torch finds none")
    others = (
        os.environ.get("PYTHONPATH", "").split(os.pathsep) if os.environ.get("PYTHONPATH") else []
    )
    path = [str(_SITE), *(folder for folder in others if folder != str(_SITE))]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(path), "_VOXOPS_DEVICE": device or ""}
    if device == "cpu":  # or a framework that finds a GPU would take it
        environment["CUDA_VISIBLE_DEVICES"] = ""
    if command[0] != "-m" and not Path(command[0]).exists():
        beside_python = shutil.which(command[0], path=Path(sys.executable).parent)
        if program := beside_python or shutil.which(command[0]):
            os.execve(program, [program, *command[1:]], environment)
    os.execve(sys.executable, [sys.executable, *_interpreter_options(), *command], environment)


def _interpreter_options() -> list[str]:
    """Those before `-m voxops`, which may also be spelt `-um voxops` or `-mvoxops`."""
    *options, module = sys.orig_argv[1 : len(sys.orig_argv) - len(sys.argv) + 1]
    last = (options.pop() if module == "voxops" else module.removesuffix("voxops")).removesuffix(
        "m"
    )
    return options if last == "-" else [*options, last]
