"""`./dev gpu`, as far as it runs without a GPU."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from voxops import _core

ROOT = Path(__file__).parents[2]
SCRIPT = ROOT / "gpu" / "run.py"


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
