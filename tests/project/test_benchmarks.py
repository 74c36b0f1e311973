"""The benchmark's own logic. No time is asserted."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import planted_faults
import voxops
from benchmarks import clouds, gpu, jobs
from benchmarks.case import Case
from benchmarks.cases import all_entries, all_jobs
from benchmarks.gpu_cases import Target
from benchmarks.measure import measure
from benchmarks.stock import index_adder
from benchmarks.suite import CHART, PAGE, Table


def bench(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "benchmarks", *arguments],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )


@pytest.mark.exhaustive
def test_a_filter_picks_its_case():
    result = bench("voxel_pool", "backward")
    assert result.returncode == 0, result.stderr
    (row,) = (line for line in result.stdout.splitlines() if "index_select" in line)
    assert row.startswith("voxel_pool backward bevdepth")


def test_a_wrong_result_is_not_timed():
    with pytest.raises(AssertionError, match="not close"):
        measure(Case(lambda: torch.ones(3), lambda: torch.full((3,), 1.001), "peer", 0), 0)


def test_a_table_replaces_only_itself(tmp_path):
    page = tmp_path / "performance.md"
    other = "<!-- b -->\nkept\n<!-- end of b -->\n"
    page.write_text(f"before\n<!-- a -->\nold\n<!-- end of a -->\n{other}")
    Table(["Case", "Ratio"], [["even", "5.0"]], ["A note."]).write("a", page)
    table = "| Case | Ratio |\n| --- | --- |\n| even | 5.0 |\n\n- A note.\n"
    assert page.read_text() == f"before\n<!-- a -->\n{table}<!-- end of a -->\n{other}"


@pytest.mark.parametrize("make", all_jobs().values(), ids=list(all_jobs()))
def test_both_sides_of_a_job_do_the_same(make):
    job = make(jobs.Variant(channels=3, batch=2, elements=600, channels_last=True))
    for ours, stock in (job.forward(), job.backward()):
        torch.testing.assert_close(ours(), stock(), rtol=1e-4, atol=1e-4)


def test_the_docs_have_a_place_for_each_table_and_the_chart():
    for suite in ("headline", "sweep", "scaling", "awkward", "rivals", "libraries", "mmcv"):
        assert f"<!-- {suite} -->\n" in PAGE.read_text()
    assert CHART.exists()


def test_every_operator_has_a_headline_case():
    timed = {name.split()[0] for entry in all_entries() for name in entry.headline}
    assert {name.removesuffix("_backward") for name in voxops.reference.__all__} <= timed


def test_both_sides_agree_on_a_uniform_cloud():
    cloud = clouds.uniform_cloud(jobs.Variant(batch=2, elements=64))
    for name, make in (item for entry in all_entries() for item in entry.on_cloud.items()):
        arguments = make(cloud)
        ours, stock = (getattr(module, name)(*arguments) for module in (voxops, voxops.reference))
        torch.testing.assert_close(ours, stock)


@pytest.mark.parametrize(
    ("ratio", "of_copy", "verdict"), [(2, 0.1, "met"), (0.5, 0.7, "met"), (1.9, 0.69, "missed")]
)
def test_a_gpu_target_is_met_in_either_way(ratio, of_copy, verdict):
    target = Target(ratio=2, of_copy=0.7)
    assert (str(target), target.judge(ratio, of_copy)) == ("2x or 70%", verdict)
    assert Target().judge(ratio, of_copy) == ""


def test_the_gpu_peer_of_pooling_drops_the_points_outside():
    coords, rows = torch.randint(-1, 5, (2, 9000, 3)), torch.randint(9, (2, 9000, 3)).float()
    assert torch.equal(
        index_adder(coords, (4, 3, 2))(rows), voxops.voxel_pool(coords, rows, (4, 3, 2))
    )


@pytest.mark.exhaustive
def test_a_gpu_case_fails_alone(capsys):
    assert gpu.run("cpu", planted_faults.benchmark_cases) == 1
    table = capsys.readouterr().out
    for row in (
        r"segfault +CRASHED: Segmentation fault",
        r"poison +RAISED: .*illegal memory access",
        r"wrong .* WRONG +peer\n +Tensor-likes are not close",
        r"easy .* met +peer",
        r"hard .* missed +peer",
        r"easy ones, geometric mean .* met",
    ):
        assert re.search(f"^{row}", table, re.MULTILINE), table
