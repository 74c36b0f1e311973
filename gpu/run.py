"""Builds the CUDA kernels, checks and times them, and writes one report. Needs no network.

It uses this Python's torch, nanobind and pytest, and the nvcc, CMake and ninja on PATH.
"""

import argparse
import importlib.util
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build" / "gpu"
PACKAGE = BUILD / "site" / "voxops"

# Seconds for each part. Together they stay under ten minutes.
LIMITS = {"build": 200, "behaviour": 70, "benchmark": 60, "sanitizer": 160, "operators": 100}

ORACLES = "hypothesis", "scipy", "shapely"  # what the operators' own tests import

Command = list[object]


def commands_of(part: str, device: str, highway: Path | None) -> list[Command]:
    pytest: Command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider"]
    if part == "build":
        options = {
            "VOXOPS_CUDA": "ON",
            "VOXOPS_PYTHON": "ON",
            "CMAKE_CUDA_ARCHITECTURES": "native" if device == "cuda" else "90",
            "CMAKE_LIBRARY_OUTPUT_DIRECTORY": PACKAGE,
            "Python_EXECUTABLE": sys.executable,
        } | ({"VOXOPS_HIGHWAY_INCLUDE": highway.resolve()} if highway else {})
        flags = [f"-D{name}={value}" for name, value in options.items()]
        return [
            ["cmake", "-S", ROOT, "-B", BUILD, "-G", "Ninja", *flags],
            ["cmake", "--build", BUILD, "--target", "_core"],
            [sys.executable, "-m", "voxops", "info"],
        ]
    if part == "behaviour":
        return [[*pytest, "gpu"]]
    if part == "benchmark":
        return [[sys.executable, "-m", "benchmarks.gpu", "--device", device]]
    if part == "sanitizer":
        # Each tensor gets an allocation of its own, so that overruns show.
        tool = [
            "env",
            "PYTORCH_NO_CUDA_MEMORY_CACHING=1",
            "compute-sanitizer",
            "--error-exitcode=1",
        ]
        only_ours = ["--kernel-name", "kns=voxops"]
        return [
            [*tool, *only_ours, f"--tool={name}", *pytest, "gpu", "-k", "small"]
            for name in ("memcheck", "racecheck", "synccheck")
        ]
    folders = [
        f"tests/{family.name}" for family in sorted((ROOT / "python/voxops/ops").glob("[a-z]*"))
    ]
    return [[*pytest, *folders, "--all", "-k", "on_device"]]


def run_part(part: str, commands: list[Command], device: str) -> tuple[bool, str]:
    """Whether all succeeded, and what they printed."""
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(map(str, (PACKAGE.parent, ROOT))),
        "PYTHONUNBUFFERED": "1",
        "VOXOPS_TEST_DEVICE": device,
    }
    # The limits are for a GPU machine; a rehearsal takes what it takes.
    deadline = time.monotonic() + LIMITS[part] * (1 if device == "cuda" else 100)
    passed, log = True, ""
    for command in commands:
        words = [str(word) for word in command]
        limit = ["timeout", "--kill-after=5", f"{max(deadline - time.monotonic(), 1):.0f}"]
        result = subprocess.run(
            [*limit, *words],
            cwd=ROOT,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        log += f"$ {' '.join(words)}\n{result.stdout}"
        log += "(out of time)\n" if result.returncode == 124 else ""
        passed &= result.returncode == 0
    return passed, log


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev gpu", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(LIMITS)} (default: all)")
    parser.add_argument("--highway", type=Path, metavar="DIR", help="the folder that holds hwy/")
    parser.add_argument("--report", type=Path, default=BUILD / "report.txt", metavar="FILE")
    parser.add_argument("--rehearse", action="store_true", help="without a GPU: run on the CPU")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(LIMITS):
        parser.error(f"no part is called {unknown.pop()!r}; there are: {', '.join(LIMITS)}")
    if arguments.highway and not (arguments.highway / "hwy" / "highway.h").exists():
        parser.error(f"{arguments.highway} has no hwy/highway.h")
    if not arguments.rehearse and not shutil.which("nvidia-smi"):
        parser.error("this machine has no NVIDIA driver; --rehearse runs what can run without one")

    device = "cpu" if arguments.rehearse else "cuda"
    parts = [part for part in LIMITS if part in (arguments.parts or LIMITS)]
    # An earlier build's module stays, but the checkout's is only a start if none is to be built.
    keep = "build" in parts or any(PACKAGE.glob("_core*.so"))
    skip = shutil.ignore_patterns("__pycache__", *(["*.so"] if keep else []))
    shutil.copytree(ROOT / "python" / "voxops", PACKAGE, ignore=skip, dirs_exist_ok=True)
    arguments.report.parent.mkdir(parents=True, exist_ok=True)

    summary, logs, failed = ["A rehearsal on the CPU"] if arguments.rehearse else [], [], False
    for part in parts:
        start = time.monotonic()
        if part == "operators" and not all(map(importlib.util.find_spec, ORACLES)):
            verdict, log = f"not run: needs {', '.join(ORACLES)}", ""
        else:
            passed, log = run_part(part, commands_of(part, device, arguments.highway), device)
            verdict, failed = "passed" if passed else "FAILED", failed or not passed
        summary.append(f"{part:<10} {time.monotonic() - start:4.0f} s  {verdict}")
        logs.append(f"\n=== {part} ===\n{log}")
        print(logs[-1][-5000:], flush=True)
        arguments.report.write_text("\n".join(summary + logs))  # in case the rest is cut off
    print(*summary, f"Report: {arguments.report}", sep="\n")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
