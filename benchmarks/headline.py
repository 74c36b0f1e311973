"""The cases from published models, with the default allocator and again on reused memory."""

import resource
import sys
import time

import torch

from . import sensors
from .cases import all_cases
from .measure import Bandwidth, Timing, measure, measure_bandwidth
from .overhead import tiny_call_seconds
from .processes import REUSE_MEMORY, in_new_process
from .suite import Options, Table, with_progress

_HEADING = ["Case", "Peer", "Ours, ms", "Peer, ms", "Ratio", "x floor", "Reused: ratio", "x floor"]

_MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024

_Run = tuple[list[Timing], Bandwidth]


def _time_and_peak(name: str, options: Options) -> tuple[Timing, int]:
    timing = measure(all_cases(sensors.load(options.data))[name](), options.seconds)
    return timing, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _MAXRSS_UNIT


def _on_fresh_memory(names: list[str], options: Options) -> tuple[_Run, int]:
    """Each case has a process of its own. Also returns the most bytes that one held."""
    timings, peaks = zip(
        *(
            in_new_process(options.threads, {}, _time_and_peak, name, options)
            for name in with_progress(names)
        ),
        strict=True,
    )
    return (list(timings), in_new_process(options.threads, {}, measure_bandwidth)), max(peaks)


def _on_reused_memory(names: list[str], peak: int, options: Options) -> _Run:
    """The heap is grown first, so that a peer that runs only once finds its pages mapped too."""
    torch.ones(peak, dtype=torch.uint8)
    cases = all_cases(sensors.load(options.data))
    timings = [
        measure(cases[name](), options.seconds, checked=False)
        for name in with_progress(names, "reused memory, ")
    ]
    return timings, measure_bandwidth()


def _row(index: int, name: str, *runs: _Run) -> list[str]:
    first = runs[0][0][index]
    figures = [first.ours * 1e3, first.peer * 1e3]
    for timings, bandwidth in runs:
        figures += timings[index].ratio, timings[index].over_floor(bandwidth)
    return [name, first.peer_name, *(f"{figure:.1f}" for figure in figures)]


def _bandwidths(fresh: Bandwidth, reused: Bandwidth) -> str:
    return (
        f"Bandwidth, GB/s: {fresh.read / 1e9:.0f} reading, {fresh.write / 1e9:.0f} writing fresh "
        f"memory, {reused.write / 1e9:.0f} writing reused memory."
    )


def _overheads() -> str:
    plain, recorded = tiny_call_seconds(False), tiny_call_seconds(True)
    times = (f"{name} {plain[name] * 1e6:.0f} / {recorded[name] * 1e6:.0f}" for name in plain)
    return f"A tiny call in µs, without and with a gradient recorded: {', '.join(times)}."


def run(options: Options) -> Table:
    start = time.perf_counter()
    names = [name for name in all_cases(sensors.load(options.data)) if options.wants(name)]
    if not names:
        return Table(_HEADING, [])
    fresh, peak = _on_fresh_memory(names, options)
    reused = in_new_process(options.threads, REUSE_MEMORY, _on_reused_memory, names, peak, options)
    notes = [_bandwidths(fresh[1], reused[1]), *([] if options.words else [_overheads()])]
    notes.append(
        f"The run took {time.perf_counter() - start:.0f} s, with --seconds {options.seconds:g}."
    )
    return Table(_HEADING, [_row(*case, fresh, reused) for case in enumerate(names)], notes)
