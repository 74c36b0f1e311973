"""One record for each operator, which generic checks loop over.

Each module in a family's folder lists its own in `RECORDS`, and is found without being named here.
"""

import functools
import importlib
import pkgutil

from .record import Record
from .sample import Arguments, Sample

__all__ = ["Arguments", "Record", "Sample", "all_records"]


@functools.cache
def all_records() -> tuple[Record, ...]:
    records: list[Record] = []
    for module in pkgutil.walk_packages(__path__, f"{__name__}."):
        if module.name.removeprefix(f"{__name__}.").count(".") == 1:
            records += importlib.import_module(module.name).RECORDS
    return tuple(records)
