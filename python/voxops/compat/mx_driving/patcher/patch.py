"""The kinds of patch."""

import functools
import importlib
import inspect
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

from ..._common.aliases import missing_attribute
from ._steps import Step, log
from ._with_imports import with_imports

__all__ = ["AtomicPatch", "Patch", "with_imports"]

__getattr__ = missing_attribute("mx_driving.patcher.patch")

_Function = Callable[..., Any]


class Patch:
    """The base of a named group of `AtomicPatch`es, which its classmethod `patches` lists.

    In the old style it is instead made of `func(module, options)`, for a `PatcherBuilder`.
    """

    name = "Patch"
    conflicts_with: Sequence[str] = ()
    apply_before_collect = False  # whether it runs before other classes list their patches

    def __init__(
        self,
        func: Callable[[ModuleType, dict[str, Any]], object],
        options: dict[str, Any] | None = None,
        priority: int = 0,
        patch_failure_warning: bool = True,
    ) -> None:
        if not callable(func):
            raise TypeError(f"Patch: func must be callable, got {type(func).__name__}")
        self.func, self.name = func, getattr(func, "__name__", repr(func))
        self.options = {} if options is None else options
        self.priority, self.patch_failure_warning = priority, patch_failure_warning

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls.name = vars(cls).get("name") or cls.__name__

    @classmethod
    def patches(cls, options: dict[str, Any] | None = None) -> Sequence[Step]:
        raise NotImplementedError(f"{cls.__name__} must define the classmethod patches")


class AtomicPatch(Step):
    """Replaces what a dotted path names, if that exists.

    Args:
        replacement: A string is a dotted path too.
        aliases: More paths to treat as `target`.
        precheck: Whether to apply it. It may take any of the other arguments, by name.
        runtime_check: Gets each call's arguments. The original runs if it is false or raises.
        replacement_wrapper: Maps the replacement to what is set.
        target_wrapper: Maps the original to what is set, if there is no replacement.
    """

    def __init__(
        self,
        target: str,
        replacement: Any = None,
        *,
        aliases: Sequence[str] | None = None,
        precheck: _Function | None = None,
        runtime_check: _Function | None = None,
        replacement_wrapper: _Function | None = None,
        target_wrapper: _Function | None = None,
    ) -> None:
        if replacement is None and target_wrapper is None:
            raise ValueError(f"AtomicPatch: {target} needs a replacement or a target_wrapper")
        if "." not in target:
            raise ValueError(f"AtomicPatch: target must be a dotted path, got {target!r}")
        self.name = self.target = target
        self.replacement, self.aliases = replacement, list(aliases or ())
        self.precheck, self.runtime_check = precheck, runtime_check
        self.replacement_wrapper, self.target_wrapper = replacement_wrapper, target_wrapper

    def _change(self) -> bool:
        for alias in self.aliases:
            try:
                self._replace(alias)
            except (ImportError, AttributeError) as error:
                log.info("Skipped the alias %s: %s", alias, error)
        return self._replace(self.target)

    def _replace(self, path: str) -> bool:
        owner_path, _, name = path.rpartition(".")
        owner = _resolve(owner_path)
        original = _member(owner, name)
        if self.precheck is not None:
            wanted = inspect.signature(self.precheck).parameters
            if not self.precheck(
                **{key: value for key, value in vars(self).items() if key in wanted}
            ):
                return False
        if self.replacement is None and self.target_wrapper is not None:
            new = self.target_wrapper(original)
        else:
            new = (
                _resolve(self.replacement)
                if isinstance(self.replacement, str)
                else self.replacement
            )
            new = new if self.replacement_wrapper is None else self.replacement_wrapper(new)
        if self.runtime_check is not None and callable(original) and callable(new):
            new = _checked(self.runtime_check, new, original)
            if isinstance(inspect.getattr_static(owner, name, None), staticmethod):
                new = staticmethod(new)
        if isinstance(owner, dict):
            owner[name] = new
        else:
            setattr(owner, name, new)
        return True


def _resolve(path: str) -> Any:
    """Follows attributes and keys, and imports the submodules that are not yet attributes."""
    reached, *names = path.split(".")
    found = importlib.import_module(reached)
    for name in names:
        reached += f".{name}"
        is_submodule = isinstance(found, ModuleType) and not hasattr(found, name)
        found = importlib.import_module(reached) if is_submodule else _member(found, name)
    return found


def _member(owner: Any, name: str) -> Any:
    return owner[name] if isinstance(owner, dict) and name in owner else getattr(owner, name)


def _checked(check: _Function, replacement: _Function, original: _Function) -> _Function:
    @functools.wraps(replacement)
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            suits = bool(check(*args, **kwargs))
        except Exception:
            suits = False
        return (replacement if suits else original)(*args, **kwargs)

    return call
