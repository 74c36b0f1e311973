import statistics
import time
from collections.abc import Callable, Sequence


def median_seconds(jobs: Sequence[Callable[[], object]], rounds: int) -> list[float]:
    """Times the jobs in turn, so that a change in the machine's load meets all of them."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(rounds):
        for job, record in zip(jobs, times, strict=True):
            start = time.perf_counter()
            result = job()
            record.append(time.perf_counter() - start)
            del result
    return [statistics.median(record) for record in times]
