"""Times the CUDA kernels beside ATen or the reference, at batch 8. `./dev gpu` runs it."""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial

import torch

from . import sensors
from .case import Case
from .cases import all_entries
from .gpu_cases import Gpu
from .measure import check

_ROUNDS = 9


class _Bench:
    def __init__(self, device: str) -> None:
        self.device, self.failed = device, False
        # A rehearsal on the CPU only has to reach every line.
        self.batch, self.rounds = (8, _ROUNDS) if device == "cuda" else (1, 1)
        block = torch.randn(self.batch << 25, device=device)
        self.bandwidth = (
            2 * block.nbytes / self.seconds(partial(torch.empty_like(block).copy_, block))
        )

    def seconds(self, job: Callable[[], object]) -> float:
        if self.device != "cuda":
            start = time.perf_counter()
            job()
            return time.perf_counter() - start
        job()
        events = [torch.cuda.Event(enable_timing=True) for _ in range(self.rounds + 1)]
        events[0].record()
        for event in events[1:]:
            job()
            event.record()
        torch.cuda.synchronize()
        return (
            float(statistics.median(map(torch.cuda.Event.elapsed_time, events, events[1:]))) / 1e3
        )

    def report(self, name: str, case: Case) -> None:
        try:
            written, verdict = check(case), ""
        except AssertionError as error:  # still timed: a second chance at the GPU may be far off
            written, verdict = 0, f"  WRONG: {' '.join(str(error).split())[:200]}"
            self.failed = True
        ours, peer = self.seconds(case.ours), self.seconds(case.peer)
        share = (case.bytes_read + written) / ours / self.bandwidth
        figures = f"{ours * 1e3:9.3f}{peer * 1e3:10.3f}{peer / ours:8.1f}{share:9.0%}"
        print(f"{name:<52}{figures}  {case.peer_name}{verdict}", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    bench = _Bench(parser.parse_args().device)
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    print(f"Copy bandwidth: {bench.bandwidth / 1e9:.0f} GB/s. Shares count whole tensors.")
    print(f"{'case':<52}{'ours ms':>9}{'peer ms':>10}{'ratio':>8}{'of copy':>9}  peer")
    gpu = Gpu(bench.device, bench.batch, sensors.load(None))
    for entry in all_entries():
        for name, case in entry.on_gpu(gpu):
            bench.report(name, case)
    return int(bench.failed)


if __name__ == "__main__":
    raise SystemExit(main())
