"""The docs' examples run."""

import contextlib
import io
import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"```python\n(import .*?)```", re.DOTALL)

# Each example gets a new process, forked from one that has only imported torch.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["torch"])


def printed_by(example):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(example, {"__name__": "__main__"})
    return printed.getvalue()


@pytest.mark.parametrize(
    "example",
    [pytest.param(code, id=p.name) for p in PAGES for code in EXAMPLE.findall(p.read_text())],
)
def test_examples_print_what_their_comments_say(example):
    with ProcessPoolExecutor(1, PROCESSES) as process:
        printed = process.submit(printed_by, example).result()
    promised = re.findall(r"print\(.*\)  # (.*)", example)
    assert promised
    assert printed.splitlines() == promised
