"""Lets one of our packages be imported under another library's name."""

import dis
import importlib.util
import sys
from collections.abc import Callable, Mapping
from functools import partial
from importlib.abc import Loader, MetaPathFinder
from types import ModuleType
from typing import Any, NoReturn

from .imports import around_import
from .missing import not_provided


def stand_in(
    name: str, package: ModuleType, hidden_from: Mapping[str, Callable[[], bool]] | None = None
) -> Callable[[], None]:
    """Does nothing if the real library is there. Returns the function that undoes it.

    `hidden_from` has the modules that only use the library if they find it, each with a test for
    whether it is better off without the stand-in.
    """
    if _is_installed(name):
        return lambda: None
    aliases = {
        name + known.removeprefix(package.__name__): module
        for known, module in list(sys.modules.items())
        if f"{known}.".startswith(f"{package.__name__}.")
    }
    finder = _MissingModules(name)
    sys.modules.update(aliases)
    sys.meta_path.insert(0, finder)
    cancels = [
        around_import(module, partial(_run_without, name, wanted))
        for module, wanted in (hidden_from or {}).items()
    ]

    def undo() -> None:
        for cancel in cancels:
            cancel()
        sys.meta_path.remove(finder)
        for alias in aliases:
            sys.modules.pop(alias, None)

    return undo


def missing_attribute(module: str) -> Callable[[str], NoReturn]:
    """The `__getattr__` of a module that has only some of the original's names."""

    def fail(name: str) -> NoReturn:
        # `from module import name` would put its own message in place of an AttributeError's.
        caller = sys._getframe(1)
        importing = dis.opname[caller.f_code.co_code[caller.f_lasti]] == "IMPORT_FROM"
        raise (ImportError if importing else AttributeError)(not_provided(f"{module}.{name}"))

    return fail


def _run_without(name: str, wanted: Callable[[], bool], loader: Loader, module: ModuleType) -> None:
    modules: dict[str, Any] = sys.modules
    if not wanted():
        return loader.exec_module(module)
    hidden, modules[name] = modules[name], None  # which makes importing it fail
    try:
        return loader.exec_module(module)
    finally:
        modules[name] = hidden


def _is_installed(name: str) -> bool:
    if sys.modules.get(name) is not None:
        return True
    spec = importlib.util.find_spec(name)
    return spec is not None and spec.origin is not None  # a bare folder of that name is not it


class _MissingModules(MetaPathFinder):
    def __init__(self, package: str) -> None:
        self._prefix = f"{package}."

    def find_spec(self, fullname: str, *_: object, **__: object) -> None:
        if fullname.startswith(self._prefix):
            raise ModuleNotFoundError(not_provided(fullname), name=fullname)
