"""The report, in Markdown that also reads well in a terminal."""

import platform
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch

from .. import _core
from .device import Device


@dataclass
class Row:
    name: str
    cases: int
    passed: int = 0
    verdict: str = "ok"
    faults: list[str] = field(default_factory=list)
    seconds: Sequence[float] = ()  # ours, then the reference's

    def fail(self, verdict: str, where: str, detail: str) -> None:
        self.verdict = verdict.upper()
        self.faults.append(
            f"{self.name} {self.verdict} ({where}): {' '.join(detail.split())[:400]}"
        )


def heading(target: Device) -> str:
    toolkit = f" (CUDA {torch.version.cuda})" if torch.version.cuda else ""
    versions = f"voxops {_core.version}, torch {torch.__version__}{toolkit}"
    path = "voxops' kernels" if target.has_kernels else "the reference, in stock PyTorch"
    if target.obstacle is not None:
        path += f", and NOT the CUDA kernels: {target.obstacle}"
    standard = "the reference" if target.device.type == "cpu" else "voxops' CPU kernels"
    lines = (
        f"Versions: {versions}, Python {platform.python_version()}, {platform.platform()}",
        f"Device: {target.device} ({target.name})",
        f"Runs: {path}",
        f"Compared with: {standard}",
    )
    return "\n".join(f"- {line}" for line in lines)


def table(rows: Sequence[Row]) -> str:
    lines = [
        ["Operator", "Check", "Cases", "voxops ms", "Reference ms", "Ratio"],
        *map(_cells, rows),
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    aligns = [str.ljust] * 2 + [str.rjust] * 4
    padded = (
        [align(cell, width) for align, cell, width in zip(aligns, line, widths, strict=True)]
        for line in lines
    )
    return "\n".join(f"| {' | '.join(line)} |" for line in padded)


def conclusion(target: Device, rows: Sequence[Row]) -> str:
    """Each operator's first fault, and its last if that is what stopped it; then the verdict."""
    lines = []
    for row in rows:
        shown = row.faults[:1] + (row.faults[1:][-1:] if row.verdict != "WRONG" else [])
        lines += [f"- {fault}" for fault in shown]
    if failed := sum(bool(row.faults) for row in rows):
        lines += ["", f"FAILED: {failed} of {len(rows)} operators."]
    if target.obstacle is not None:
        lines.append(f"FAILED: the CUDA kernels were not checked: {target.obstacle}.")
    return "\n".join(lines or [f"Passed: all {len(rows)} operators."])


def _cells(row: Row) -> list[str]:
    figures = [f"{seconds * 1e3:.2f}" for seconds in row.seconds]
    if len(row.seconds) == 2:
        figures.append(f"{row.seconds[1] / row.seconds[0]:.1f}")
    return [row.name, row.verdict, f"{row.passed}/{row.cases}", *figures, "", "", ""][:6]
