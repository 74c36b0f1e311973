"""The docs' examples run."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"```python\n(import .*?)```", re.DOTALL)


@pytest.mark.parametrize(
    "example",
    [pytest.param(code, id=p.name) for p in PAGES for code in EXAMPLE.findall(p.read_text())],
)
def test_examples_print_what_their_comments_say(example):
    result = subprocess.run([sys.executable, "-c", example], capture_output=True, text=True)
    promised = re.findall(r"print\(.*\)  # (.*)", example)
    assert promised
    assert result.stdout.splitlines() == promised, result.stderr
