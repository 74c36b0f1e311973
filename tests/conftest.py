import os
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings

from on_device import OnDevice
from voxops import _core


def pytest_addoption(parser):
    parser.addoption(
        "--all",
        action="store_true",
        help="also run the cases marked exhaustive, and draw more examples for each property",
    )


def pytest_configure(config):
    settings.register_profile(
        "seeded",
        derandomize=True,
        database=None,
        deadline=None,
        max_examples=100 if config.getoption("--all") else 15,
        suppress_health_check=list(HealthCheck),
    )
    settings.load_profile("seeded")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--all"):
        slow = [item for item in items if item.get_closest_marker("exhaustive")]
        items[:] = [item for item in items if not item.get_closest_marker("exhaustive")]
        config.hook.pytest_deselected(items=slow)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


_DEVICE = os.environ.get("VOXOPS_TEST_DEVICE")  # ./dev gpu sets it


@pytest.fixture(params=[*_core.available_isas(), *(["on_device"] if _DEVICE else [])])
def isa(request):
    """Runs a test on each instruction set that this machine has, and on the GPU if asked."""
    if request.param == "on_device":
        with OnDevice(_DEVICE):
            yield
        return
    before = _core.active_isa()
    _core.force_isa(request.param)
    yield
    _core.force_isa(before)


@pytest.fixture(scope="session")
def real_data():
    """The folder of real scans, whose terms keep them out of this repository."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("VOXOPS_DATA", default))
    if not (folder / "kitti.bin").exists():
        pytest.skip("no real scans: set VOXOPS_DATA to their folder")
    return folder
