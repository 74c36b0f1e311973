import statistics
import time
from collections.abc import Callable, Sequence

_MAX_ROUNDS = 51


def median_seconds(jobs: Sequence[Callable[[], object]], rounds: int, budget: float) -> list[float]:
    """Interleaves the jobs, so that a change in the machine's load affects them all alike.

    Runs at least `rounds`, and goes on while `budget` seconds have not passed.
    """
    times: list[list[float]] = [[] for _ in jobs]
    deadline = time.perf_counter() + budget
    for done in range(_MAX_ROUNDS):
        if done >= rounds and time.perf_counter() > deadline:
            break
        for job, record in zip(jobs, times, strict=True):
            start = time.perf_counter()
            result = job()
            record.append(time.perf_counter() - start)
            del result
    return [statistics.median(record) for record in times]
