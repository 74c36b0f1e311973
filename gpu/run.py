"""Builds the CUDA kernels, checks and times them, and writes one report. Needs no network.

It uses this Python's packages, and the tools on PATH. The most telling parts come first.
"""

import argparse
import contextlib
import importlib.util
import os
import shlex
import shutil
import signal
import subprocess
import sys
import sysconfig
import threading
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SOURCE = ROOT / "python" / "voxops"
RELEASE = ROOT / "build" / "release"
BUILD = ROOT / "build" / "gpu"
PACKAGE = BUILD / "site" / "voxops"
MODULE = f"_core{sysconfig.get_config_var('EXT_SUFFIX')}"

# Each part's seconds, under ten minutes in all. What one leaves goes to the next.
SECONDS = {
    "build": 120,
    "check": 80,
    "behaviour": 80,
    "sanitizer": 110,
    "operators": 80,
    "benchmark": 100,
}

# A part cannot start without its needs. Without its wants it runs what it can. Both are failures.
PACKAGES = {"torch", "numpy", "nanobind", "pytest", "xdist", "hypothesis", "scipy", "shapely"}
NEEDS = {
    "build": ["cmake", "ninja", "nvcc", "nanobind"],
    "check": ["torch"],
    "behaviour": ["torch", "pytest"],
    "sanitizer": ["torch", "pytest", "compute-sanitizer"],
    "operators": ["torch", "numpy", "pytest", "hypothesis"],
    "benchmark": ["torch", "numpy"],
}
WANTS = {"behaviour": ["xdist"], "sanitizer": ["xdist"], "operators": ["xdist", "scipy", "shapely"]}

SEES_GPU = "import torch; torch.cuda.init()"
RUNS_KERNELS = (
    "import sys; from voxops._selftest.device import find_device; found = find_device({!r}); "
    "sys.exit(found if isinstance(found, str) else found.obstacle)"
)

Command = list[object]


class Report:
    """Everything goes to the file as it is printed, so that a kill loses nothing."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = path.open("wb")

    def write(self, data: bytes) -> None:
        for stream in (self._file, sys.stdout.buffer):
            stream.write(data)
            stream.flush()

    def say(self, *lines: str) -> None:
        self.write("".join(f"{line}\n" for line in lines).encode())


class Runner:
    def __init__(self, report: Report, device: str) -> None:
        self.report, self.device = report, device
        paths = [
            str(PACKAGE.parent),
            str(ROOT),
            *os.environ.get("PYTHONPATH", "").split(os.pathsep),
        ]
        self._environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(str(Path(path).resolve()) for path in paths if path),
            "PYTHONUNBUFFERED": "1",
            "OMP_WAIT_POLICY": "PASSIVE",  # or idle threads spin on cores that other tests need
            "VOXOPS_TEST_DEVICE": device,
        }

    def run(self, command: Command, deadline: float | None = None) -> bool:
        words = [str(word) for word in command]
        self.report.say(f"$ {shlex.join(words)}")
        with subprocess.Popen(
            words,
            cwd=ROOT,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            start_new_session=True,
        ) as process:
            copier = threading.Thread(target=self._copy_output, args=(process,))
            copier.start()
            try:
                return process.wait(deadline and deadline - time.monotonic()) == 0
            except subprocess.TimeoutExpired:
                self.report.say("\n(out of time; run this part alone to give it more)")
                return False
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)  # its children too
                copier.join(5)

    def _copy_output(self, process: subprocess.Popen[bytes]) -> None:
        while process.stdout and (data := process.stdout.read(1 << 16)):
            self.report.write(data)

    def use(self, module: Path) -> bool:
        """Stages the package with this module. Returns whether its kernels run on the device."""
        self.report.say(f"Trying {module}")
        shutil.rmtree(PACKAGE, ignore_errors=True)
        shutil.copytree(SOURCE, PACKAGE, ignore=shutil.ignore_patterns("__pycache__", "*.so"))
        shutil.copy(module, PACKAGE)
        return self.run([sys.executable, "-c", RUNS_KERNELS.format(self.device)], soon())


def soon() -> float:
    """The deadline of a command that is quick unless it hangs."""
    return time.monotonic() + 120


def lacking(names: list[str]) -> list[str]:
    return [
        n for n in names if not (importlib.util.find_spec if n in PACKAGES else shutil.which)(n)
    ]


def cmake_cache(folder: Path) -> dict[str, str]:
    """Empty unless that folder was configured where it is now, and so can be built."""
    path = folder / "CMakeCache.txt"
    lines = path.read_text().splitlines() if path.exists() else []
    cache = {line.partition(":")[0]: line.partition("=")[2] for line in lines}
    return cache if cache.get("CMAKE_CACHEFILE_DIR") == str(folder) else {}


def fetched_highway() -> Path | None:
    """Where an earlier build put the headers. The checkout may have moved since."""
    places = "build/*/highway/include", "build/*/_deps/highway-src"
    folders = (folder for place in places for folder in sorted(ROOT.glob(place)))
    return next((folder for folder in folders if (folder / "hwy" / "highway.h").exists()), None)


def build(runner: Runner, highway: Path | None) -> bool:
    """Brings `./dev build`'s module up to date if that serves this GPU, or else makes its own."""
    reusable = cmake_cache(RELEASE).get("Python_EXECUTABLE") == sys.executable
    update: Command = ["cmake", "--build", RELEASE, "--target", "_core"]
    if reusable and runner.run(update) and runner.use(SOURCE / MODULE):
        return True
    options = {
        "VOXOPS_CUDA": "ON",
        "VOXOPS_PYTHON": "ON",
        "VOXOPS_NATIVE": "ON",  # one copy of the CPU's kernels instead of three
        "CMAKE_CUDA_ARCHITECTURES": "native" if runner.device == "cuda" else "90",
        "CMAKE_LIBRARY_OUTPUT_DIRECTORY": BUILD,
        "Python_EXECUTABLE": sys.executable,
    }
    if highway := highway or fetched_highway():
        options["VOXOPS_HIGHWAY_INCLUDE"] = highway.resolve()
    flags = [f"-D{name}={value}" for name, value in options.items()]
    flags += [] if cmake_cache(BUILD) else ["--fresh"]
    # Without the headers CMake downloads them, and with no network that may never end.
    if not runner.run(["cmake", "-S", ROOT, "-B", BUILD, "-G", "Ninja", *flags], soon()):
        if not highway:
            runner.report.say("Highway's headers: bring build/release/highway, or give --highway.")
        return False
    return runner.run(["cmake", "--build", BUILD, "--target", "_core"]) and runner.use(
        BUILD / MODULE
    )


def use_earlier_build(runner: Runner) -> bool:
    modules = [folder / MODULE for folder in (SOURCE, BUILD) if (folder / MODULE).exists()]
    return any(map(runner.use, sorted(modules, key=os.path.getmtime, reverse=True)))


def pytest_command(
    device: str, test_seconds: int, *arguments: object, most_workers: int = 4
) -> Command:
    """`gpu/isolation.py` says how the tests are kept apart."""
    limit = f"VOXOPS_TEST_SECONDS={test_seconds if device == 'cuda' else 0}"
    plugins = "-p", "gpu.isolation", "-p", "no:cacheprovider"
    output = "-q", "--tb=short", "--no-summary", "--capture=no", "--continue-on-collection-errors"
    count = max(min(len(os.sched_getaffinity(0)) // 2, most_workers), 1)
    workers = [f"--numprocesses={count}", "--max-worker-restart=1000", "--maxschedchunk=4"]
    if lacking(["xdist"]):
        workers = []
    return ["env", limit, sys.executable, "-m", "pytest", *plugins, *output, *workers, *arguments]


def commands_of(part: str, device: str) -> list[Command]:
    if part == "check":
        return [[sys.executable, "-m", "voxops", "check", "--device", device]]
    if part == "behaviour":
        huge = "beyond_32_bits"  # such a test takes gigabytes, so they run one at a time
        return [
            pytest_command(device, 40, "gpu", "-k", f"not {huge}"),
            pytest_command(device, 40, "gpu", "-k", huge, most_workers=1),
        ]
    if part == "sanitizer":
        tests = pytest_command(device, 60, "gpu", "-k", "small")
        if lacking(["compute-sanitizer"]):  # only a rehearsal gets this far
            return [tests]
        # Each tensor gets an allocation of its own, so that overruns show.
        tool = "env", "PYTORCH_NO_CUDA_MEMORY_CACHING=1", "compute-sanitizer", "--error-exitcode=1"
        scope = "--target-processes=all", "--launch-timeout=120", "--kernel-name", "kns=voxops"
        kinds = "memcheck", "racecheck", "synccheck"
        return [[*tool, *scope, f"--tool={kind}", *tests] for kind in kinds]
    if part == "operators":
        folders = [f"tests/{family.name}" for family in sorted((SOURCE / "ops").glob("[a-z]*"))]
        # Real scans cannot be in the repository, so their tests are only for those who name some.
        chosen = "on_device" + ("" if "VOXOPS_DATA" in os.environ else " and not published_counts")
        return [pytest_command(device, 60, *folders, "--all", "-k", chosen)]
    return [[sys.executable, "-m", "benchmarks.gpu", "--device", device]]


def run_parts(parts: list[str], runner: Runner, highway: Path | None) -> dict[str, str]:
    """Each part's line of the summary."""
    report, rehearsal = runner.report, runner.device == "cpu"
    excused = ["compute-sanitizer"] if rehearsal else []
    missing = {
        p: [n for n in lacking(NEEDS[p] + WANTS.get(p, [])) if n not in excused] for p in parts
    }
    report.say(*(f"MISSING for {p}: {', '.join(names)}" for p, names in missing.items() if names))

    spare = float(sum(seconds for part, seconds in SECONDS.items() if part not in parts))
    summary: dict[str, str] = {}
    ready: bool | None = None  # whether a module is staged whose kernels run
    for part in parts:
        report.say(f"\n=== {part} ===")
        start, causes = time.monotonic(), [f"lacks {name}" for name in missing[part]]
        if part != "build" and ready is None:
            ready = use_earlier_build(runner)
        if set(missing[part]) & set(NEEDS[part]):
            passed, causes = False, ["not run", *causes]
        elif part == "build":  # never stopped, as all the rest needs it
            passed = build(runner, highway)
            ready = passed or None
        elif not ready:
            passed, causes = False, ["not run", "no module whose kernels run here", *causes]
        else:
            # The limits are for a GPU machine; a rehearsal takes what it takes.
            deadline = None if rehearsal else start + SECONDS[part] + spare
            passed = True
            for command in commands_of(part, runner.device):
                passed &= runner.run(command, deadline)
        used = time.monotonic() - start
        spare = max(spare + SECONDS[part] - used, 0)
        verdict = "passed" if passed and not causes else "FAILED"
        summary[part] = (
            f"{part:<10} {used:4.0f} s  {verdict}{': ' * bool(causes)}{', '.join(causes)}"
        )
        report.say(f"=== {' '.join(summary[part].split())} ===")
    return summary


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev gpu", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(SECONDS)} (default: all)")
    parser.add_argument(
        "--highway",
        type=Path,
        metavar="DIR",
        help="the folder that holds hwy/ (default: the one that an earlier build fetched)",
    )
    parser.add_argument("--report", type=Path, default=BUILD / "report.txt", metavar="FILE")
    parser.add_argument("--rehearse", action="store_true", help="without a GPU: run on the CPU")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(SECONDS):
        parser.error(f"no part is called {unknown.pop()!r}; there are: {', '.join(SECONDS)}")
    if arguments.highway and not (arguments.highway / "hwy" / "highway.h").exists():
        parser.error(f"{arguments.highway} has no hwy/highway.h")
    if not arguments.rehearse and not shutil.which("nvidia-smi"):
        parser.error("this machine has no NVIDIA driver; --rehearse runs what can run without one")
    if not arguments.rehearse and os.environ.get("VOXOPS_CUDA", "") not in ("", "1"):
        parser.error("unset VOXOPS_CUDA, which would keep the kernels from running")

    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # unwind, to end the children
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    report = Report(arguments.report)
    runner = Runner(report, "cpu" if arguments.rehearse else "cuda")
    if arguments.rehearse:
        report.say("A rehearsal on the CPU")
        report.say(*(f"Its sanitizer part has no {n}" for n in lacking(["compute-sanitizer"])))
    elif not (runner.run(["nvidia-smi"]) and runner.run([sys.executable, "-c", SEES_GPU])):
        report.say("FAILED: nothing can run without a GPU that torch can use.")
        return 1
    parts = [part for part in SECONDS if part in (arguments.parts or SECONDS)]
    summary = run_parts(parts, runner, arguments.highway).values()
    report.say("", *summary, f"Report: {arguments.report}")
    return int(any("FAILED" in line for line in summary))


if __name__ == "__main__":
    sys.exit(main())
