"""Keeps the temporaries of all-pairs work to a fixed size."""

from collections.abc import Iterator

_ELEMENTS = 1 << 20


def blocks(rows: int, elements_per_row: int) -> Iterator[slice]:
    step = max(1, _ELEMENTS // max(1, elements_per_row))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))
