import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
TEST_TOOLS = [
    "fpsample",
    "hypothesis",
    "onnx",
    "onnxruntime",
    "onnxscript",
    "pytest",
    "scipy",
    "shapely",
]


@pytest.mark.parametrize("source", ["wheel", "sdist", "repository"])
def test_each_source_runs_the_demo(environment, source, request):
    environment.install(request.getfixturevalue(source))
    assert "Saved voxops-demo.png" in environment.run("-m", "voxops", "demo")


def test_the_wheel_passes_its_own_check_with_only_torch(environment, wheel):
    environment.install("torch")
    environment.install("--no-deps", wheel)
    assert environment.attempt("-c", "import numpy").returncode != 0
    report = environment.run("-m", "voxops", "check")
    print(report)
    assert "Passed: all" in report


@pytest.mark.parametrize("torch", ["torch==2.10.0", "torch"], ids=["oldest", "newest"])
def test_one_wheel_passes_the_tests_on_each_torch(environment, wheel, torch):
    environment.install(wheel, torch, *TEST_TOOLS)
    assert str(environment.folder) in environment.run(
        "-c", "import voxops; print(voxops)", cwd=ROOT
    )
    print(environment.run("-m", "voxops", "info"))
    print(environment.run("-m", "pytest", "-q", "--all", cwd=ROOT).splitlines()[-1])


def test_the_wheel_has_types(environment, wheel):
    assert {"voxops/py.typed", "voxops/_core.pyi"} <= set(zipfile.ZipFile(wheel).namelist())
    environment.install("--no-deps", wheel)
    code = "import voxops; reveal_type(voxops.accelerate().remove)"
    command = [sys.executable, "-m", "mypy", "--python-executable", environment.python, "-c", code]
    checked = subprocess.run(command, cwd=environment.folder, capture_output=True, text=True)
    assert 'Revealed type is "def ()"' in checked.stdout
