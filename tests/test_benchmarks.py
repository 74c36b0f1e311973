"""The benchmark's own logic. No time is asserted."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch

from benchmarks import report
from benchmarks.case import Case
from benchmarks.measure import Bandwidth, Timing, measure


def bench(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "benchmarks", *arguments],
        cwd=Path(__file__).parents[1],
        capture_output=True,
        text=True,
    )


def test_a_filter_picks_its_case():
    result = bench("voxel_pool", "backward")
    assert result.returncode == 0, result.stderr
    (row,) = (line for line in result.stdout.splitlines() if "bevdepth" in line)
    assert row.startswith("voxel_pool backward")
    assert row.endswith("index_select")


def test_a_wrong_result_is_not_timed():
    with pytest.raises(AssertionError, match="not close"):
        measure(Case(lambda: torch.ones(3), lambda: torch.full((3,), 1.001), "peer", 0))


def test_the_table_replaces_only_itself(tmp_path, monkeypatch):
    page = tmp_path / "performance.md"
    page.write_text("before\n<!-- table -->\nold\n<!-- end of table -->\nafter\n")
    monkeypatch.setattr(report, "_DOCS", page)
    timing = Timing("ATen", ours=0.002, peer=0.01, floor=0.001, bandwidth=Bandwidth(2e10, 1e10))
    report.write_table(["A setting."], [report.Row("pool backward even", timing, timing)])
    text = page.read_text()
    assert text.startswith("before\n<!-- table -->\n- A setting.\n")
    assert text.endswith(
        "| pool backward | even | ATen | 2.0 | 10.0 | **5.0** | 2.0 | 5.0 | 2.0 |\n"
        "<!-- end of table -->\nafter\n"
    )
