"""`python -m voxops check`."""

import multiprocessing
import os
import re
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch

import planted_faults
from voxops import _core, _runtime
from voxops._records import all_records
from voxops._selftest import command, device
from voxops._selftest.command import run_check
from voxops._selftest.comparison import FLOATS, Case, assert_like_cpu, cases_of

RECORDS = {record.name: record for record in all_records()}


def rows_of(report):
    """Each operator's verdict, cases and times."""
    lines = [line.strip("|").split("|") for line in report.splitlines() if line.startswith("|")]
    return {name.strip(): [c.strip() for c in cells] for name, *cells in lines[2:]}


def test_a_sound_operator_passes_with_its_progress_kept_out_of_the_table(capsys):
    assert run_check("cpu", planted_faults.sound_records) == 0
    report, progress = capsys.readouterr()
    assert progress == "Checking  1/1 sound ... ok\nTiming  1/1 sound ... ok\n"
    assert re.match(r"- Versions: voxops .*\n- Device: cpu .*\n- Runs: voxops' kernels\n", report)
    verdict, cases, *figures = rows_of(report)["sound"]
    assert (verdict, cases) == ("ok", "11/11")
    assert all(re.fullmatch(r"\d+\.\d+", figure) for figure in figures)
    assert report.endswith("Passed: all 1 operators.\n")


def test_it_outlives_a_crash_and_a_poisoned_process(capsys):
    assert run_check("cpu", planted_faults.fatal_records) == 1
    rows = rows_of(capsys.readouterr().out)
    assert [row[0] for row in rows.values()] == ["CRASHED", "RAISED", "WRONG"]


@pytest.mark.exhaustive
def test_each_fault_fails_only_its_own_row(capsys):
    assert run_check("cpu", planted_faults.faulty_records) == 1
    report = capsys.readouterr().out
    assert {name: row[:2] for name, row in rows_of(report).items()} == {
        "wrong_result": ["WRONG", "0/11"],
        "wrong_gradient": ["WRONG", "0/11"],
        "wrong_when_large": ["WRONG", "9/11"],
        "wrong_when_deterministic": ["WRONG", "0/11"],
        "exception": ["RAISED", "0/11"],
        "segfault": ["CRASHED", "0/11"],
        "poison": ["RAISED", "0/11"],
        "silent_poison": ["WRONG", "10/11"],
        "sound": ["ok", "11/11"],
    }
    for line in (
        "wrong_result WRONG (float32): result 0: Tensor-likes are not close!",
        "wrong_gradient WRONG (float32): gradient 0: ",
        "wrong_when_large WRONG (float32, large): ",
        "wrong_when_deterministic WRONG (float32): result 0 in deterministic mode: ",
        "exception RAISED (float32): ValueError: planted",
        "segfault CRASHED (float32): Segmentation fault (signal 11)",
        "FAILED: 8 of 9 operators.",
    ):
        assert line in report
    assert not multiprocessing.active_children()


@pytest.mark.exhaustive
def test_a_hang_fails_only_its_own_row(capsys):
    assert run_check("cpu", planted_faults.hanging_records, patience=15) == 1
    rows = rows_of(capsys.readouterr().out)
    assert (rows["hang"][0], rows["sound"][0]) == ("HUNG", "ok")
    assert not multiprocessing.active_children()


@pytest.mark.exhaustive
def test_ctrl_c_leaves_no_process():
    script = (
        "import functools, planted_faults, voxops.__main__ as main; main.run_check = "
        "functools.partial(main.run_check, records=planted_faults.hanging_records); main._main()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script, "check"],
        cwd=Path(__file__).parent,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        child = int(next(line for line in process.stderr if "hanging in" in line).split()[-1])
        os.killpg(process.pid, signal.SIGINT)
        # The pipe ends only when every process that holds it has.
        assert process.communicate(timeout=60)[1] == "interrupted\n"
    assert process.returncode == 130
    assert not Path(f"/proc/{child}").exists()


def test_a_gpu_that_runs_the_reference_does_not_pass(capsys, monkeypatch):
    monkeypatch.setattr(command, "find_device", planted_faults.gpu_without_kernels)
    assert run_check("cuda", planted_faults.sound_records) == 1
    report = capsys.readouterr().out
    assert "NOT the CUDA kernels: the driver is too old\n" in report
    assert report.endswith("FAILED: the CUDA kernels were not checked: the driver is too old.\n")
    assert "Passed" not in report


def test_what_keeps_the_kernels_off_is_named(monkeypatch):
    monkeypatch.setattr(_core, "has_cuda", True)
    monkeypatch.setattr(_runtime, "CUDA_TURNED_OFF", True)
    assert device._find_obstacle(0) == "VOXOPS_CUDA=0 turns them off"
    monkeypatch.setattr(_core, "has_cuda", False)
    assert device._find_obstacle(0) == "voxops was built without them"


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("cuda:99", "torch finds|has no cuda support"),
        ("cdua", "torch knows no such name"),
        ("meta", "has no meta support"),
    ],
)
def test_a_missing_device_gets_one_line(capsys, name, cause):
    assert run_check(name) == 1
    report, message = capsys.readouterr()
    assert report == ""
    assert re.fullmatch(f"voxops: cannot check '{name}': .*({cause}).*\n", message)


def test_a_huge_value_hides_no_error_of_an_exact_operator():
    record = RECORDS["voxelize"]
    sample = Case().draw(record)
    sample.arguments["points"][:, 4] = 1e30

    def off_by_one(**arguments):
        voxels, *rest = record.function(**arguments)
        return voxels + 1, *rest

    with pytest.raises(AssertionError, match="result 0"):
        assert_like_cpu(replace(record, function=off_by_one), sample, "cpu")


def test_the_cases_reach_every_variant_in_every_type():
    record = RECORDS["grid_sample3d"]
    cases = cases_of(record, FLOATS)
    for variant in ({}, *record.variants):
        assert {case.dtype for case in cases if case.variant == variant} == set(FLOATS)
    assert torch.float64 not in {case.dtype for case in cases_of(record, FLOATS[:1])}


@pytest.mark.exhaustive
def test_the_real_operators_pass_with_only_torch(tmp_path):
    for name in ("numpy", "PIL", "pytest"):
        (tmp_path / f"{name}.py").write_text(f"raise ModuleNotFoundError({name!r})")
    path = os.pathsep.join([str(tmp_path), str(Path(_core.__file__).parents[1])])
    result = subprocess.run(
        [sys.executable, "-m", "voxops", "check"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert list(rows_of(result.stdout)) == list(RECORDS)
