import functools
import importlib
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

from ._steps import log

_Function = Callable[..., Any]


def with_imports(*specs: str | Sequence[str]) -> _Function:
    """Gives a function, or a static or class method, more globals when it is first called.

    "a.b" binds `b`, ("a.b", "x", "y") binds `x` and `y`, and "@expression" applies a decorator,
    which may use them. One that is missing is only logged.
    """

    def decorate(function: Any) -> Any:
        if isinstance(function, (staticmethod, classmethod)):
            return type(function)(decorate(function.__func__))
        bound = functools.cache(lambda: _with_globals(function, specs))
        return functools.wraps(function)(lambda *args, **kwargs: bound()(*args, **kwargs))

    return decorate


def _with_globals(function: FunctionType, specs: Sequence[str | Sequence[str]]) -> _Function:
    names, decorators = dict(function.__globals__), []
    for spec in specs:
        path, *members = [spec] if isinstance(spec, str) else spec
        if path.startswith("@"):
            decorators.append(path[1:])
            continue
        try:
            module = importlib.import_module(path)
        except ImportError as error:
            log.warning("%s goes without %s: %s", function.__name__, path, error)
            continue
        if not members:
            names[path.rpartition(".")[2]] = module
        for member in members:
            if hasattr(module, member):
                names[member] = getattr(module, member)
            else:
                log.warning("%s goes without %s.%s", function.__name__, path, member)
    copy: Any = FunctionType(
        function.__code__, names, function.__name__, function.__defaults__, function.__closure__
    )
    copy.__kwdefaults__ = function.__kwdefaults__
    vars(copy).update(vars(function))
    for expression in decorators:
        try:
            copy = eval(expression, names)(copy)  # the patch's own source, as a decorator line is
        except Exception as error:
            log.warning("%s goes without @%s: %s", function.__name__, expression, error)
    result: _Function = copy
    return result
