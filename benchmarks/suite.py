"""What a suite of timings takes, and what it gives."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

_DOCS = Path(__file__).parent.parent / "docs"
PAGE = _DOCS / "guide" / "performance.md"
CHART = _DOCS / "images" / "speed.svg"


@dataclass(frozen=True)
class Options:
    words: Sequence[str]
    data: Path | None
    threads: int
    seconds: float  # to spend on timing each case

    def wants(self, name: str) -> bool:
        return all(word in name for word in self.words)


def with_progress(names: Iterable[str], setting: str = "") -> Iterator[str]:
    """Prints each name as it is taken."""
    every = list(names)
    for number, name in enumerate(every, 1):
        print(f"[{setting}{number}/{len(every)}] {name}", flush=True)
        yield name


@dataclass(frozen=True)
class Table:
    heading: list[str]
    rows: list[list[str]]
    notes: Sequence[str] = ()

    def as_text(self) -> str:
        lines = [self.heading, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        padded = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
        return "\n".join([*padded, "", *self.notes])

    def write(self, name: str, page: Path) -> None:
        """Replaces what is between the page's two comments of that name."""
        lines = [self.heading, ["---"] * len(self.heading), *self.rows]
        text = "".join(f"| {' | '.join(line)} |\n" for line in lines)
        if self.notes:
            text += "\n" + "".join(f"- {note}\n" for note in self.notes)
        between = re.compile(rf"(?<=<!-- {name} -->\n).*(?=<!-- end of {name} -->)", re.DOTALL)
        page.write_text(between.sub(lambda _: text, page.read_text()))
