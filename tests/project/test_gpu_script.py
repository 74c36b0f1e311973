"""`./dev gpu`, as far as it runs without a GPU."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from gpu import run
from voxops import _core

ROOT = Path(__file__).parents[2]
SCRIPT = ROOT / "gpu" / "run.py"


class Pretender:
    """Stands for the runner and the clock. A command takes the seconds given for a word of it."""

    device = "cuda"

    def __init__(self):
        self.now, self.seconds, self.failing = 0, {}, []
        self.lines, self.commands, self.limits, self.modules = [], [], [], []
        self.report = SimpleNamespace(say=lambda *lines: self.lines.extend(lines))

    def run(self, command, deadline=None):
        line = " ".join(map(str, command))
        self.commands.append(line)
        self.limits.append(deadline and deadline - self.now)
        self.now += sum(seconds for word, seconds in self.seconds.items() if word in line)
        return not any(word in line for word in self.failing)

    def use(self, module):
        self.modules.append(module)
        return module not in self.failing


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """A checkout with nothing built, on a machine that lacks only what `absent` lists."""
    pretender = Pretender()
    pretender.absent = []
    for name in ("SOURCE", "RELEASE", "BUILD", "ROOT"):
        monkeypatch.setattr(run, name, tmp_path / getattr(run, name).relative_to(ROOT))
    monkeypatch.setattr(run, "time", SimpleNamespace(monotonic=lambda: pretender.now))
    monkeypatch.setattr(run, "lacking", lambda names: [n for n in names if n in pretender.absent])
    return pretender


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def configure_release(where):
    cache = f"CMAKE_CACHEFILE_DIR:INTERNAL={where}\nPython_EXECUTABLE:FILEPATH={sys.executable}\n"
    write(run.RELEASE / "CMakeCache.txt", cache)


def test_a_local_build_is_only_brought_up_to_date(machine):
    configure_release(run.RELEASE)
    assert run.build(machine, None)
    assert machine.commands == [f"cmake --build {run.RELEASE} --target _core"]
    assert machine.modules == [run.SOURCE / run.MODULE]


def test_a_local_build_for_another_gpu_is_not_used(machine):
    configure_release(run.RELEASE)
    machine.use = lambda module: module.parent == run.BUILD
    assert run.build(machine, None)
    assert machine.commands[-1] == f"cmake --build {run.BUILD} --target _core"


@pytest.mark.parametrize("folder", ["highway/include", "_deps/highway-src"])
def test_a_moved_checkout_builds_with_the_headers_that_it_brought(machine, folder):
    configure_release("/elsewhere/build/release")
    write(run.RELEASE / folder / "hwy" / "highway.h")
    assert run.build(machine, None)
    assert f"-DVOXOPS_HIGHWAY_INCLUDE={run.RELEASE / folder}" in machine.commands[0]
    assert machine.modules == [run.BUILD / run.MODULE]


@pytest.mark.parametrize(("build", "limits"), [(20, [180, 250]), (900, [80, 150])])
def test_unused_time_goes_on_and_a_slow_build_takes_none_away(machine, build, limits):
    machine.seconds = {"--build": build, "voxops check": 10}
    summary = run.run_parts(list(run.SECONDS), machine, None)
    assert machine.limits[1:4] == [None, *limits]
    assert all(line.endswith("passed") for line in summary.values())
    assert "benchmarks.gpu" in machine.commands[-1]


def test_a_part_alone_has_all_the_time(machine):
    write(run.SOURCE / run.MODULE)
    run.run_parts(["operators"], machine, None)
    assert machine.limits == [sum(run.SECONDS.values())]
    assert machine.limits[0] < 600


def test_what_is_missing_is_named_first_and_fails_while_the_rest_runs(machine):
    machine.absent = ["shapely", "compute-sanitizer"]
    summary = run.run_parts(list(run.SECONDS), machine, None)
    assert machine.lines[:2] == [
        "MISSING for sanitizer: compute-sanitizer",
        "MISSING for operators: shapely",
    ]
    assert {part: line.partition(" s  ")[2] for part, line in summary.items()} == {
        **dict.fromkeys(run.SECONDS, "passed"),
        "sanitizer": "FAILED: not run, lacks compute-sanitizer",
        "operators": "FAILED: lacks shapely",
    }
    assert any("on_device" in command for command in machine.commands)


def test_nothing_passes_without_kernels_that_run(machine):
    write(run.SOURCE / run.MODULE)
    machine.use = lambda _: False
    summary = run.run_parts(list(run.SECONDS), machine, None)
    assert all("FAILED" in line for line in summary.values())
    assert all(command.startswith("cmake") for command in machine.commands)


def test_pythonpath_is_extended(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    runner = run.Runner(run.Report(tmp_path / "report.txt"), "cpu")
    assert runner.run(["printenv", "PYTHONPATH"])
    printed = (tmp_path / "report.txt").read_text().splitlines()[-1]
    assert printed == f"{run.PACKAGE.parent}:{ROOT}:{tmp_path}"


def test_a_command_that_is_out_of_time_ends_with_its_children(tmp_path):
    runner = run.Runner(run.Report(tmp_path / "report.txt"), "cpu")
    assert not runner.run(["sh", "-c", "sleep 600 & sleep 600"], deadline=1)
    assert "out of time" in (tmp_path / "report.txt").read_text()


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_kill_loses_nothing_of_the_report(tmp_path, ending):
    """The planted tool ends the run itself, once its line is in the report."""
    report, tool = tmp_path / "report.txt", tmp_path / "nvidia-smi"
    waiting = f"until grep -q 'so far' {report}; do sleep 0.1; done"
    tool.write_text(f"#!/bin/sh\nprintf 'so far'\n{waiting}\nkill -{ending.value} $PPID\n")
    tool.chmod(0o755)
    command = [sys.executable, SCRIPT, "--report", report]
    result = subprocess.run(command, env={"PATH": f"{tmp_path}:/usr/bin:/bin"}, timeout=60)
    assert result.returncode in (128 + ending, -ending)
    assert report.read_text() == "$ nvidia-smi\nso far"


PLANTED_TESTS = """
import ctypes, threading, pytest, torch

def test_poison():
    def sticky(*args, **kwargs):
        raise RuntimeError("an illegal memory access")
    torch.ones = sticky
    torch.ones(1)

def test_after_poison(): torch.ones(1)
def test_segfault(): ctypes.string_at(0)
def test_hang(): threading.Event().wait()
def test_skip(): pytest.importorskip("no_such_package")
@pytest.mark.skipif(True, reason="needs two GPUs")
def test_second_gpu(): pass
def test_last(): torch.ones(1)
"""


@pytest.mark.exhaustive
def test_a_test_fails_alone_and_may_not_skip(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)  # or the inner run is taken for one
    write(tmp_path / "test_planted.py", PLANTED_TESTS)
    write(tmp_path / "test_unimportable.py", "import no_such_package")
    write(tmp_path / "test_skipped.py", "import pytest; pytest.importorskip('no_such_package')")
    command = run.pytest_command("cuda", 5, tmp_path, most_workers=1)
    stand_in = {"VOXOPS_TEST_DEVICE": "cpu:0"}  # which the plugin does not take for a rehearsal
    result = subprocess.run(
        command, cwd=ROOT, env=os.environ | stand_in, capture_output=True, text=True
    )
    failed = set(re.findall(r"^FAILED \S*test_(\w+)(?:\.py)?$", result.stdout, re.MULTILINE))
    assert failed == {"poison", "segfault", "hang", "skip", "unimportable", "skipped"}, (
        result.stdout
    )
    assert "2 passed, 1 skipped" in result.stdout
    assert result.returncode == 1


@pytest.mark.exhaustive
@pytest.mark.skipif(not any(ROOT.glob("python/voxops/_core*.so")), reason="needs ./dev build")
def test_it_carries_on_past_a_failure_and_writes_one_report(tmp_path):
    report = tmp_path / "report.txt"
    command = [
        sys.executable,
        SCRIPT,
        "--rehearse",
        "--report",
        report,
        "behaviour",
        "sanitizer",
        "operators",
    ]
    (tmp_path / "compute-sanitizer").write_text("#!/bin/sh\necho planted fault; exit 1\n")
    (tmp_path / "compute-sanitizer").chmod(0o755)
    # Two operators are enough to try the script.
    quick = ("test_roipoint_pool3d.py", "test_voxel_pool.py")
    slow = [str(p.relative_to(ROOT)) for p in ROOT.glob("tests/*/test_*.py") if p.name not in quick]
    slow.append("gpu/test_cuda.py::test_every_variant")
    few = " ".join(f"--deselect={prefix}" for prefix in slow)
    path = f"{tmp_path}:/usr/bin:/bin"
    result = subprocess.run(
        command, env={"PATH": path, "PYTEST_ADDOPTS": few, "OMP_WAIT_POLICY": "PASSIVE"}
    )
    verdicts = re.findall(r"^(\w+) +\d+ s  (\w+)$", report.read_text(), re.MULTILINE)
    assert verdicts == [("behaviour", "passed"), ("sanitizer", "FAILED"), ("operators", "passed")]
    assert report.read_text().count("planted fault") == 3
    assert result.returncode == 1


@pytest.mark.skipif(not _core.has_cuda or torch.cuda.is_available(), reason="needs nvcc, no GPU")
def test_the_probe_names_what_keeps_the_kernels_from_running():
    assert re.search("driver|device", _core.find_cuda_obstacle(0))
