"""Collects patches, and applies them once. Nothing is ever undone."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from ..._common.aliases import missing_attribute
from . import _modules, _training
from ._built_in import AsFunction
from ._steps import ModuleStep, Step, log
from .patch import Patch

__all__ = ["Patch", "Patcher", "PatcherBuilder"]

__getattr__ = missing_attribute("mx_driving.patcher.patcher")

_Self = TypeVar("_Self", bound="_TrainingOptions")


class _TrainingOptions:
    def __init__(self) -> None:
        self._listeners: dict[str, _training.Listener] = {}

    def brake_at(self: _Self, step: int) -> _Self:
        """Has mmcv 1's and mmengine's training exit with status 0 after that many iterations."""
        self._listeners["brake_at"] = _training.brake(step)
        return self

    def with_profiling(
        self: _Self,
        path: str,
        level: int = 0,
        skip_first: int = 20,
        wait: int = 1,
        warmup: int = 1,
        active: int = 1,
        repeat: int = 1,
    ) -> _Self:
        """Has `torch.profiler` trace that training on this schedule, into the folder `path`."""
        listener = _training.profile(
            path,
            level,
            skip_first=skip_first,
            wait=wait,
            warmup=warmup,
            active=active,
            repeat=repeat,
        )
        self._listeners["with_profiling"] = listener
        return self


class Patcher(_TrainingOptions):
    """Its methods return it. The three on imports act at once, and the rest on `apply`."""

    def __init__(self) -> None:
        super().__init__()
        self.is_applied = False
        self._entries: list[tuple[type[Patch] | Step, dict[str, Any] | None]] = []
        self._disabled: set[str] = set()

    def add(self, *patches: type[Patch] | Step, options: dict[str, Any] | None = None) -> "Patcher":
        for patch in patches:
            if not (
                issubclass(patch, Patch) if isinstance(patch, type) else isinstance(patch, Step)
            ):
                raise TypeError(f"add: each must be a Patch class or an AtomicPatch, got {patch!r}")
        self._entries += [(patch, options) for patch in patches]
        return self

    def disable(self, *names: str | type[Patch] | Step) -> "Patcher":
        self._disabled.update(name if isinstance(name, str) else name.name for name in names)
        return self

    def skip_import(self, *module_paths: str) -> "Patcher":
        """Makes each a stub whose members do nothing, unless it has been imported."""
        for path in module_paths:
            _modules.skip(path)
        return self

    def replace_import(
        self,
        module_path: str,
        replacement: str | None = None,
        *,
        base_module: str | None = None,
        exports: Mapping[str, Any] | None = None,
        **attrs: Any,
    ) -> "Patcher":
        """Makes it a copy of the named module, or an empty one, with those attributes added."""
        if replacement is not None and base_module is not None:
            raise ValueError("replace_import: give either replacement or base_module")
        if twice := attrs.keys() & (exports or {}).keys():
            raise ValueError(f"replace_import: {sorted(twice)} are also in exports")
        _modules.replace(module_path, replacement or base_module, {**(exports or {}), **attrs})
        return self

    def inject_import(self, source_module: str, class_name: str, target_module: str) -> "Patcher":
        """Adds one module's member to another that lacks it, and to its `__all__`."""
        _modules.inject(source_module, class_name, target_module)
        return self

    def allow_internal_format(self, allow: bool = True) -> "Patcher":
        """Only an NPU has such formats."""
        return self

    def disallow_internal_format(self) -> "Patcher":
        return self

    def apply(self, allow_internal_format: bool | None = None) -> "Patcher":
        if self.is_applied:
            log.info("The patches have been applied already")
            return self
        entries = [entry for entry in self._entries if entry[0].name not in self._disabled]
        _refuse_conflicts([patch for patch, _ in entries if isinstance(patch, type)])
        for early in (True, False):
            steps = [
                step
                for patch, options in entries
                if getattr(patch, "apply_before_collect", False) == early
                for step in (patch.patches(options) if isinstance(patch, type) else [patch])
            ]
            for step in steps:
                if step.name not in self._disabled:
                    step.apply()
        for name in sorted(self._listeners, reverse=True):  # the profiler hears before the brake
            for step in _training.after_hooks(name, self._listeners[name]):
                step.apply()
        self.is_applied = True
        return self

    def __enter__(self) -> "Patcher":
        return self.apply()

    def __exit__(self, *_: object) -> None:
        return None


def _refuse_conflicts(patches: Sequence[type[Patch]]) -> None:
    names = {patch.name for patch in patches}
    for patch in patches:
        for other in names.intersection(patch.conflicts_with or ()):
            raise ValueError(f"The patch {patch.name!r} conflicts with {other!r}: disable one")


class PatcherBuilder(_TrainingOptions):
    """The old style, in which a patch is a function of a module."""

    def __init__(self) -> None:
        super().__init__()
        self._patches: dict[str, list[Patch]] = {}
        self._disabled: set[str] = set()

    def add_module_patch(self, module_name: str, *patches: Patch) -> "PatcherBuilder":
        for patch in patches:
            if not isinstance(patch, Patch):
                raise TypeError(f"add_module_patch: each must be a Patch(func), got {patch!r}")
        self._patches.setdefault(module_name, []).extend(patches)
        return self

    def disable_patches(self, *patch_names: str) -> "PatcherBuilder":
        self._disabled.update(patch_names)
        return self

    def build(self, allow_internal_format: bool = False) -> Patcher:
        """It patches the modules in the order first named, and each by rising priority."""
        early: list[Step] = []
        steps: list[Step] = []
        for module, patches in self._patches.items():
            for patch in sorted(patches, key=lambda patch: patch.priority):
                if patch.name in self._disabled:
                    continue
                if isinstance(patch.func, AsFunction):
                    built_in = patch.func.patch
                    (early if built_in.apply_before_collect else steps).extend(built_in.patches())
                else:
                    change = functools.partial(_call, patch)
                    steps.append(
                        ModuleStep(patch.name, module, change, not patch.patch_failure_warning)
                    )
        patcher = Patcher().add(*early, *steps)
        patcher._listeners.update(self._listeners)
        return patcher


def _call(patch: Patch, module: Any) -> None:
    patch.func(module, patch.options)
