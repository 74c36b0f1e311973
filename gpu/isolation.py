"""The pytest plugin of `./dev gpu`. Tests run in xdist's workers, which it replaces when they die.

- A test that poisons the GPU, or hangs, ends its worker, and so fails alone.
- A test that skips on a GPU fails.
- A failure is printed at once, as the run may not reach its summary.
"""

import faulthandler
import os
import sys
from collections.abc import Generator, Iterator

import pytest
import torch

_DEVICE = os.environ.get("VOXOPS_TEST_DEVICE", "cuda")
_PATIENCE = float(os.environ.get("VOXOPS_TEST_SECONDS", "0"))  # for one test; 0 is no limit
_EXCUSE = "needs two GPUs"

_Report = pytest.TestReport | pytest.CollectReport


def _poison() -> str | None:
    """After an illegal access, every CUDA call in the process raises."""
    try:
        torch.ones(1, device=_DEVICE).item()
        if _DEVICE == "cuda":
            torch.cuda.synchronize()
    except RuntimeError as error:
        return str(error)
    return None


@pytest.fixture(autouse=True)
def _isolated(request: pytest.FixtureRequest) -> Iterator[None]:
    if _PATIENCE:
        faulthandler.dump_traceback_later(_PATIENCE, exit=True, file=2)
    yield
    poison = _poison()
    faulthandler.cancel_dump_traceback_later()
    if poison is not None:
        print(
            f"\n{request.node.nodeid} poisoned its process: {poison}", file=sys.stderr, flush=True
        )
        os._exit(1)


def _refuse_to_skip(report: _Report) -> _Report:
    if _DEVICE != "cpu" and report.skipped and isinstance(report.longrepr, tuple):
        reason = report.longrepr[2]
        if _EXCUSE not in reason:
            report.outcome, report.longrepr = "failed", f"No test may skip on a GPU. {reason}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport() -> Generator[None, _Report, _Report]:
    return _refuse_to_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report() -> Generator[None, _Report, _Report]:
    return _refuse_to_skip((yield))


def pytest_runtest_logreport(report: _Report) -> None:
    if report.failed and "PYTEST_XDIST_WORKER" not in os.environ:
        print(f"\nFAILED {report.nodeid}\n{report.longreprtext}\n", flush=True)


pytest_collectreport = pytest_runtest_logreport
