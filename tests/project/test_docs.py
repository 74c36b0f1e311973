"""The docs' examples run, their links resolve, and the index names every operator."""

import contextlib
import io
import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

import voxops

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLE = re.compile(r"```python\n(import .*?)```", re.DOTALL)
CODE_BLOCK = re.compile(r"^```.*?^```", re.DOTALL | re.MULTILINE)
CODE_SPAN = re.compile(r"`[^`]*`")
RELATIVE_LINK = re.compile(r"\]\((?!\w+:)([^)#\s]*)(?:#([^)\s]*))?\)")

# Each example gets a new process, forked from one that has only imported torch.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["torch"])


def name_of(page):
    return str(page.relative_to(ROOT))


def printed_by(example):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(example, {"__name__": "__main__"})
    return printed.getvalue()


@pytest.mark.parametrize(
    "example",
    [pytest.param(code, id=name_of(p)) for p in PAGES for code in EXAMPLE.findall(p.read_text())],
)
def test_examples_print_what_their_comments_say(example):
    with ProcessPoolExecutor(1, PROCESSES) as process:
        printed = process.submit(printed_by, example).result()
    promised = re.findall(r"print\(.*\)  # (.*)", example)
    assert promised
    assert printed.splitlines() == promised


def anchors_of(page):
    """As GitHub derives them from the headings."""
    headings = re.findall(r"^#+ (.*)", CODE_BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_relative_links_resolve(page):
    prose = CODE_SPAN.sub("", CODE_BLOCK.sub("", page.read_text()))
    for path, anchor in RELATIVE_LINK.findall(prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor and target.suffix == ".md":
            assert anchor in anchors_of(target), f"{path}#{anchor}"


def test_the_index_links_every_operator_to_a_page_that_calls_it():
    folder = ROOT / "docs" / "ops"
    links = re.findall(r"\[(.*?)\]\((\w+\.md)\)", (folder / "README.md").read_text())
    pages = {name: folder / page for text, page in links for name in re.findall(r"`(\w+)`", text)}
    for name in voxops.reference.__all__:
        assert name in pages
        assert f"{name}(" in pages[name].read_text()
    assert set(pages.values()) == set(folder.glob("*.md")) - {folder / "README.md"}
