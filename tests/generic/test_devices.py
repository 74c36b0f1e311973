import subprocess
import sys
from pathlib import Path


def test_a_device_with_no_kernel(pytestconfig):
    """In another process, because torch would take it for the accelerator from then on."""
    tests = Path(__file__).with_name("on_toy_device.py")
    options = ["-q", "--tb=short", *(["--all"] if pytestconfig.getoption("--all") else [])]
    result = subprocess.run(
        [sys.executable, "-m", "pytest", tests, *options], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
