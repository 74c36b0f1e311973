"""What is timed. Each module in a family's folder has an `ENTRY`, and is found by being there."""

import importlib
import pkgutil
from collections.abc import Callable
from functools import partial

from ..case import Cases
from ..entry import Entry
from ..jobs import Job, Variant
from ..sensors import Sensors


def all_entries() -> list[Entry]:
    modules = pkgutil.walk_packages(__path__, f"{__name__}.")
    return [importlib.import_module(module.name).ENTRY for module in modules if not module.ispkg]


def all_cases(sensors: Sensors) -> Cases:
    """The headline cases."""
    makers = (item for entry in all_entries() for item in entry.headline.items())
    return {name: partial(make, sensors) for name, make in makers}


def all_jobs() -> dict[str, Callable[[Variant], Job]]:
    return {name: make for entry in all_entries() for name, make in entry.jobs.items()}
