"""The cases from published models, with the default allocator and again on reused memory."""

from pathlib import Path
from statistics import median

from . import sensors
from .cases import all_cases
from .measure import Timing, measure
from .overhead import tiny_call_seconds
from .processes import REUSE_MEMORY, in_new_process
from .suite import Options, Table

_HEADING = ["Case", "Peer", "Ours, ms", "Peer, ms", "Ratio", "x floor", "Reused: ratio", "x floor"]


def _time(name: str, folder: Path | None) -> Timing:
    return measure(all_cases(sensors.load(folder))[name]())


def _row(name: str, fresh: Timing, reused: Timing) -> list[str]:
    times = fresh.ours * 1e3, fresh.peer * 1e3
    ratios = fresh.ratio, fresh.over_floor, reused.ratio, reused.over_floor
    return [name, fresh.peer_name, *(f"{value:.1f}" for value in (*times, *ratios))]


def _bandwidths(fresh: list[Timing], reused: list[Timing]) -> str:
    read = median(timing.bandwidth.read for timing in fresh) / 1e9
    new, old = (median(timing.bandwidth.write for timing in run) / 1e9 for run in (fresh, reused))
    return (
        f"Median bandwidth, GB/s: {read:.0f} reading, {new:.0f} writing fresh memory, "
        f"{old:.0f} writing reused memory."
    )


def _overheads() -> str:
    plain, recorded = tiny_call_seconds(False), tiny_call_seconds(True)
    times = (f"{name} {plain[name] * 1e6:.0f} / {recorded[name] * 1e6:.0f}" for name in plain)
    return f"A tiny call in µs, without and with a gradient recorded: {', '.join(times)}."


def run(options: Options) -> Table:
    names = [name for name in all_cases(sensors.load(options.data)) if options.wants(name)]
    if not names:
        return Table(_HEADING, [])
    fresh, reused = [], []
    for name in names:
        fresh.append(in_new_process(options.threads, {}, _time, name, options.data))
        reused.append(in_new_process(options.threads, REUSE_MEMORY, _time, name, options.data))
        print(f"{name}: {fresh[-1].ours * 1e3:.1f} ms, {fresh[-1].ratio:.1f}x", flush=True)
    notes = [_bandwidths(fresh, reused), *([] if options.words else [_overheads()])]
    return Table(_HEADING, list(map(_row, names, fresh, reused)), notes)
