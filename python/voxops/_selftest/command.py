"""`python -m voxops check`. This process only directs: it never touches the device."""

import sys

from .._records import all_records
from . import report, tasks
from .comparison import cases_of
from .device import Device, find_device
from .report import Row
from .worker import CallFailedError, Worker

_PATIENCE = 60  # seconds for one case


def run_check(name: str, records: tasks.Records = all_records, patience: int = _PATIENCE) -> int:
    """Prints the report, and returns the exit status."""
    with Worker(patience) as worker:
        try:
            target = worker.call(find_device, name)
        except CallFailedError as failure:
            target = str(failure).partition("\n")[0]
        if isinstance(target, str):
            print(f"voxops: cannot check {name!r}: {target}", file=sys.stderr)
            return 1
        heading = report.heading(target)
        rows = [_compare(worker, records, index, target) for index in range(len(records()))]
        for index, row in enumerate(rows):
            if not row.faults:
                _show_progress("Timing", index, len(rows), row.name)
                try:
                    row.seconds = worker.call(tasks.time_both, records, index, target)
                except CallFailedError as failure:
                    row.fail(failure.kind, "while timed", str(failure))
                print(row.verdict, file=sys.stderr)
    print(heading, report.table(rows), report.conclusion(target, rows), sep="\n\n")
    return int(target.obstacle is not None or any(row.faults for row in rows))


def _compare(worker: Worker, records: tasks.Records, index: int, target: Device) -> Row:
    """Goes on after a wrong value, but not after a failure that costs a process."""
    record = records()[index]
    cases = cases_of(record, target.dtypes)
    row = Row(record.name, len(cases))
    _show_progress("Checking", index, len(records()), row.name)
    for case in cases:
        try:
            difference = worker.call(tasks.compare, records, index, case, target)
        except CallFailedError as failure:
            row.fail(failure.kind, case.describe(record), str(failure))
            break
        if difference is None:
            row.passed += 1
        else:
            row.fail("wrong", case.describe(record), difference)
    if row.faults:
        worker.stop()  # a wrong kernel may have written anywhere
    print(row.verdict, *row.faults[:1], sep="\n  ", file=sys.stderr)
    return row


def _show_progress(step: str, index: int, count: int, name: str) -> None:
    print(f"{step} {index + 1:2}/{count} {name} ... ", end="", file=sys.stderr, flush=True)
