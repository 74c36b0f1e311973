"""Times the CUDA kernels at batch 8, against their peers and targets. `./dev gpu` runs it."""

import argparse
import functools
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import torch

from voxops._selftest.device import find_device
from voxops._selftest.worker import CallFailedError, Worker
from voxops.reference._common.pairs import PAIRS_AT_ONCE

from . import sensors
from .cases import all_entries
from .gpu_cases import Gpu, GpuCase
from .measure import check

_ROUNDS = 9
_SLOW_SECONDS = 0.1  # a job that takes longer is timed once
_PATIENCE = {"cuda": 40, "cpu": 3600}  # seconds for one case
_BYTES_A_PAIR = 128  # more than the reference's temporaries take

_Cases = Callable[[], Mapping[str, GpuCase]]


@dataclass(frozen=True)
class _Timing:
    ours: float
    peer: float
    peer_name: str
    of_copy: float
    difference: str | None


class _Bench:
    """Lives in the child process."""

    def __init__(self, device: str) -> None:
        # A rehearsal on the CPU only has to reach every line.
        self.gpu = Gpu(device, 8 if device == "cuda" else 1, sensors.load(None))
        torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
        if device == "cuda":  # the reference then takes all its pairs at once, if they fit
            PAIRS_AT_ONCE["accelerator"] = torch.cuda.mem_get_info()[0] // _BYTES_A_PAIR
        self._evictor = torch.empty(self.gpu.batch << 23, device=device)
        block = torch.randn(self.gpu.batch << 25, device=device)
        copy = partial(torch.empty_like(block).copy_, block)
        copy()
        self.bandwidth = 2 * block.nbytes / self.seconds(copy)

    def seconds(self, job: Callable[[], object]) -> float:
        times = [self._time_once(job)]
        if self.gpu.device == "cuda" and times[0] < _SLOW_SECONDS:
            times += [self._time_once(job) for _ in range(_ROUNDS - 1)]
        return statistics.median(times)

    def _time_once(self, job: Callable[[], object]) -> float:
        self._evictor.zero_()  # so that no input is still in the L2 cache
        if self.gpu.device != "cuda":
            began = time.perf_counter()
            job()
            return time.perf_counter() - began
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        job()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1e3


_bench_on = functools.cache(_Bench)


def _bandwidth(device: str) -> float:
    found = find_device(device)
    if obstacle := found if isinstance(found, str) else found.obstacle:
        raise RuntimeError(obstacle)
    return _bench_on(device).bandwidth


def _measure(cases: _Cases, name: str, device: str) -> _Timing:
    bench = _bench_on(device)
    torch.manual_seed(0)
    case = cases()[name].make(bench.gpu)
    try:
        written, difference = check(case), None
    except AssertionError as error:  # still timed: a second chance at the GPU may be far off
        written, difference = 0, str(error)
    if case.exact is not None:
        case.peer()  # the check has warmed up the others
    ours, peer = bench.seconds(case.ours), bench.seconds(case.peer)
    of_copy = (case.bytes_read + written) / ours / bench.bandwidth
    return _Timing(ours, peer, case.peer_name, of_copy, difference)


def all_gpu_cases() -> dict[str, GpuCase]:
    return {name: case for entry in all_entries() for name, case in entry.on_gpu.items()}


def _print_row(name: str, *cells: str) -> None:
    layout = "{:>9}{:>10}{:>8}{:>9}  {:<11}{:<8}{}" if len(cells) > 1 else "{}"
    print(f"{name:<62}{layout.format(*cells)}".rstrip(), flush=True)


def _in_a_line(text: str) -> str:
    return " ".join(text.split())[:200]


def run(device: str, cases: _Cases = all_gpu_cases) -> int:
    """A wrong result or a crash is a failure. A missed target is not."""
    failed = False
    means: dict[tuple[str, float], list[float | None]] = defaultdict(list)
    with Worker(_PATIENCE[device]) as worker:
        try:
            print(f"Copy bandwidth: {worker.call(_bandwidth, device) / 1e9:.0f} GB/s")
        except CallFailedError as failure:
            print(f"Cannot time the kernels on {device}: {failure}")
            return 1
        if device != "cuda":
            print("A rehearsal: the targets are for an H100, and these figures mean nothing")
        _print_row("case", "ours ms", "peer ms", "ratio", "of copy", "target", "", "peer")
        for name, case in cases().items():
            ratio = _report(worker, cases, name, device)
            failed |= ratio is None
            if case.target.mean is not None:
                means[case.target.mean].append(ratio)
    for (name, least), ratios in means.items():
        if all(ratios):
            mean = statistics.geometric_mean(filter(None, ratios))
            verdict = "met" if mean >= least else "missed"
            _print_row(
                f"{name}, geometric mean", "", "", f"{mean:.2f}", "", f"{least:g}x", verdict, ""
            )
    return int(failed)


def _report(worker: Worker, cases: _Cases, name: str, device: str) -> float | None:
    """Prints a case's row. Returns its ratio, unless it failed."""
    try:
        timing = worker.call(_measure, cases, name, device)
    except CallFailedError as failure:
        _print_row(name, f"{failure.kind.upper()}: {_in_a_line(str(failure))}")
        return None
    target, ratio = cases()[name].target, timing.peer / timing.ours
    times = (f"{seconds * 1e3:.3f}" for seconds in (timing.ours, timing.peer))
    verdict = target.judge(ratio, timing.of_copy) if timing.difference is None else "WRONG"
    figures = *times, f"{ratio:.2f}", f"{timing.of_copy:.0%}"
    _print_row(name, *figures, str(target), verdict, timing.peer_name)
    if timing.difference is None:
        return ratio
    print(f"  {_in_a_line(timing.difference)}", flush=True)
    worker.stop()  # a wrong kernel may have written anywhere
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    return run(parser.parse_args().device)


if __name__ == "__main__":
    raise SystemExit(main())
