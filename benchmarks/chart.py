"""The README's chart: a bar for each headline case whose peer is not our own reference."""

import math
from pathlib import Path

from .suite import Table

_WIDTH, _LEFT, _TOP, _ROW, _PER_DECADE = 760, 270, 44, 17, 190


def _text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y}" text-anchor="{anchor}">{words}</text>'


def _across(ratio: float) -> float:
    return _LEFT + _PER_DECADE * math.log10(max(ratio, 1))


def draw(table: Table, path: Path) -> None:
    ratio = table.heading.index("Ratio")
    rows = [row for row in table.rows if row[1] != "voxops.reference"]
    bottom = _TOP + _ROW * len(rows)
    parts = [
        '<rect width="100%" height="100%" fill="white"/>',
        _text(_LEFT, 16, "Times faster than the peer, on two CPU cores"),
    ]
    for tick in (1, 3, 10, 30, 100):
        parts.append(f'<path d="M{_across(tick):.0f} {_TOP - 4}V{bottom}" stroke="#ddd"/>')
        parts.append(_text(_across(tick), _TOP - 8, str(tick), "middle"))
    for index, row in enumerate(rows):
        y, end = _TOP + _ROW * index, _across(float(row[ratio]))
        parts += [
            _text(_LEFT - 8, y + 11, row[0], "end"),
            f'<path d="M{_LEFT} {y + 7}H{end:.0f}" stroke="#3f74c4" stroke-width="12"/>',
            _text(end + 6, y + 11, f'{row[ratio]} <tspan fill="#777">{row[1]}</tspan>'),
        ]
    frame = f'width="{_WIDTH}" height="{bottom + 8}" font-family="sans-serif" font-size="12"'
    body = "\n".join(parts)
    path.write_text(f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>\n{body}\n</svg>\n')
