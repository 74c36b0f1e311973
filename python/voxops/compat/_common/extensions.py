"""Stands in for a model's compiled extension, a top-level module that holds a few functions."""

import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from importlib.abc import Loader
from types import ModuleType
from typing import Any

from .imports import when_imported


def supply(undo: ExitStack, name: str, functions: Sequence[Callable[..., Any]]) -> None:
    """Only if the import finds nothing else, as a script may yet add the real one to its path."""
    loader = _Functions(functions)

    def forget() -> None:
        if getattr(sys.modules.get(name), "__loader__", None) is loader:
            del sys.modules[name]

    undo.callback(forget)
    undo.callback(when_imported(name, lambda _: None, loader))


class _Functions(Loader):
    def __init__(self, functions: Sequence[Callable[..., Any]]) -> None:
        self._functions = functions

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update({function.__name__: function for function in self._functions})
