"""The docs' examples run."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"```python\n(import .*?)```", re.DOTALL)


@pytest.mark.parametrize(
    "example",
    [pytest.param(code, id=p.name) for p in PAGES for code in EXAMPLE.findall(p.read_text())],
)
def test_examples_print_what_their_comments_say(example, capsys):
    exec(example, {})
    promised = re.findall(r"print\(.*\)  # (.*)", example)
    assert promised
    assert capsys.readouterr().out.splitlines() == promised
