"""Timings as lines for the terminal, and as the table in the docs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from .measure import Timing

_DOCS = Path(__file__).parent.parent / "docs" / "performance.md"
_TABLE = re.compile(r"(?<=<!-- table -->\n).*(?=<!-- end of table -->)", re.DOTALL)

HEADING = (
    f"{'':<42}{'default allocator':^36}{'reused memory':^18}\n"
    f"{'case':<42}{'ours ms':>9}{'peer ms':>9}{'ratio':>9}{'x floor':>9}"
    f"{'ratio':>9}{'x floor':>9}  peer"
)


@dataclass(frozen=True)
class Row:
    name: str
    fresh: Timing
    reused: Timing

    def _figures(self) -> list[str]:
        fresh, reused = self.fresh, self.reused
        values = (fresh.ours * 1e3, fresh.peer * 1e3, fresh.ratio, fresh.over_floor)
        return [f"{value:.1f}" for value in (*values, reused.ratio, reused.over_floor)]

    def as_text(self) -> str:
        figures = "".join(f"{figure:>9}" for figure in self._figures())
        return f"{self.name:<42}{figures}  {self.fresh.peer_name}"

    def as_markdown(self) -> str:
        operator, _, case = self.name.rpartition(" ")
        figures = self._figures()
        figures[2] = f"**{figures[2]}**"
        return f"| {' | '.join([operator, case, self.fresh.peer_name, *figures])} |"


def bandwidths(rows: Sequence[Row]) -> str:
    read = median(row.fresh.bandwidth.read for row in rows) / 1e9
    fresh = median(row.fresh.bandwidth.write for row in rows) / 1e9
    reused = median(row.reused.bandwidth.write for row in rows) / 1e9
    return (
        f"Median bandwidth, GB/s: {read:.0f} reading, {fresh:.0f} writing fresh memory, "
        f"{reused:.0f} writing reused memory."
    )


def overheads(seconds: dict[str, float]) -> str:
    times = ", ".join(f"{name} {time * 1e6:.0f}" for name, time in seconds.items())
    return f"A tiny call without gradients, in µs: {times}."


def write_table(notes: Sequence[str], rows: Sequence[Row]) -> None:
    lines = [
        *(f"- {note}" for note in notes),
        "",
        "| Operator | Case | Peer | Ours, ms | Peer, ms | Ratio | x floor "
        "| Reused: ratio | Reused: x floor |",
        "|---|---|---|--:|--:|--:|--:|--:|--:|",
        *(row.as_markdown() for row in rows),
    ]
    _DOCS.write_text(_TABLE.sub(lambda _: "\n".join(lines) + "\n", _DOCS.read_text()))
