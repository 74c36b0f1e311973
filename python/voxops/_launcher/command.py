"""Turns this process into the script's own, so that nothing stands between it and its caller.

All that differs is the environment, which has Python load `site/sitecustomize.py`. Child processes
inherit that.
"""

import ctypes
import os
import shutil
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import torch

DEVICES = "cpu", "cuda"

_SITE = Path(__file__).with_name("site")


def count_own_arguments(arguments: Sequence[str]) -> int:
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
    program = _program(command[0])
    words = [program, *command[1:]] if program else [sys.executable, *_python_options(), *command]
    _undo_own_start()
    try:
        os.execve(words[0], words, _environment(device))
    except OSError as error:
        sys.exit(f"voxops: cannot run {words[0]}: {error.strerror}")


def _program(name: str) -> str | None:
    """The executable of that name, or None for what is Python's to run, or to report missing."""
    path = Path(name)
    if name == "-m" or (path / "__main__.py").exists():
        return None
    if path.is_file():
        if path.suffix != ".sh":
            return None
        if not os.access(path, os.X_OK):
            sys.exit(f"voxops: {name} is not executable; put `bash` before it")
        return name
    return shutil.which(name, path=Path(sys.executable).parent) or shutil.which(name)


def _environment(device: str | None) -> dict[str, str]:
    others = os.environ["PYTHONPATH"].split(os.pathsep) if os.environ.get("PYTHONPATH") else []
    path = [str(_SITE), *(folder for folder in others if folder != str(_SITE))]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(path), "_VOXOPS_DEVICE": device or ""}
    if device == "cpu":  # or a library that finds a GPU would take it
        environment["CUDA_VISIBLE_DEVICES"] = ""
    return environment


def _python_options() -> list[str]:
    """Those before `-m voxops`, which may also be spelt `-um voxops` or `-mvoxops`."""
    *options, module = sys.orig_argv[1 : len(sys.orig_argv) - len(sys.argv) + 1]
    ending_in_m = options.pop() if module == "voxops" else module.removesuffix("voxops")
    return options if ending_in_m == "-m" else [*options, ending_in_m.removesuffix("m")]


def _undo_own_start() -> None:
    """Python ignores two signals, and OpenMP may pin this thread. Both would outlast `execve`."""
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    if hasattr(os, "sched_setaffinity") and (processors := _openmp_processors()):
        os.sched_setaffinity(0, processors)


def _openmp_processors() -> set[int]:
    """All that torch's OpenMP binds its threads to, as it does under OMP_PROC_BIND."""
    openmp = ctypes.CDLL(torch._C.__file__)
    processors: set[int] = set()
    for place in range(openmp.omp_get_num_places() if hasattr(openmp, "omp_get_num_places") else 0):
        numbers = (ctypes.c_int * openmp.omp_get_place_num_procs(place))()
        openmp.omp_get_place_proc_ids(place, numbers)
        processors.update(numbers)
    return processors
