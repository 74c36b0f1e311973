"""Stands in for a model's compiled extension, a module that holds a few functions."""

import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from importlib.abc import Loader
from types import ModuleType
from typing import Any

from .imports import around_import, when_imported


def supply(undo: ExitStack, name: str, functions: Sequence[Callable[..., Any]]) -> None:
    """Only if the import finds nothing else, as a script may yet add the real one to its path."""
    loader = _Functions(functions)
    undo.callback(_forget, name, loader)
    undo.callback(when_imported(name, lambda _: None, loader))


def supply_if(
    undo: ExitStack,
    name: str,
    functions: Sequence[Callable[..., Any]],
    wanted: Callable[[], bool],
) -> None:
    """In place of a module that exists, but whose import would fail if `wanted()`."""
    own = _Functions(functions)

    def run(loader: Loader, module: ModuleType) -> None:
        if wanted():
            module.__loader__ = loader = own
        loader.exec_module(module)

    undo.callback(_forget, name, own)
    undo.callback(around_import(name, run))


def _forget(name: str, loader: Loader) -> None:
    if getattr(sys.modules.get(name), "__loader__", None) is loader:
        del sys.modules[name]


class _Functions(Loader):
    def __init__(self, functions: Sequence[Callable[..., Any]]) -> None:
        self._functions = functions

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update({function.__name__: function for function in self._functions})
