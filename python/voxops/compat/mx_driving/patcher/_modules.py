"""Changes what a later `import` gives."""

import importlib
import importlib.util
import sys
from collections.abc import Mapping, Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from ..._common.imports import when_imported
from ._steps import log


def skip(path: str) -> None:
    """Models also skip members, such as spconv's classes, whose stand-ins must stay."""
    parent, _, child = path.rpartition(".")
    if path not in sys.modules and child not in getattr(sys.modules.get(parent), "__dict__", ()):
        _register(_stub(path))


def replace(path: str, base: str | None, members: Mapping[str, Any]) -> None:
    if path in sys.modules:
        log.warning("%s is not replaced, as it has been imported", path)
        return
    module = importlib.util.module_from_spec(ModuleSpec(path, None))
    if base is not None:
        try:
            own = {"__name__": path, "__spec__": module.__spec__, "__package__": module.__package__}
            vars(module).update(vars(importlib.import_module(base)) | own)
        except ImportError as error:
            log.warning("%s goes without %s: %s", path, base, error)
    vars(module).update(members)
    _register(module)
    # An import that finds the module passes over its packages, which may register a model's layers.
    if parent := path.rpartition(".")[0]:
        try:
            importlib.import_module(parent)
        except Exception as error:
            log.warning("%s could not be imported for %s: %s", parent, path, error)


def inject(source: str, name: str, target: str) -> None:
    try:
        value = getattr(importlib.import_module(source), name)
        members = vars(importlib.import_module(target))
    except (ImportError, AttributeError) as error:
        log.warning("%s goes without %s: %s", target, name, error)
        return
    if name not in members:
        members[name] = value
        if "__all__" in members and name not in members["__all__"]:
            members["__all__"] = type(members["__all__"])([*members["__all__"], name])


def _register(module: ModuleType) -> None:
    """Without importing its packages, which may need it. Those that do not exist become stubs."""
    sys.modules[module.__name__] = module
    parent, _, child = module.__name__.rpartition(".")
    if not parent:
        return
    if _folders_of(parent) is None:
        _register(_stub(parent))
    if parent in sys.modules:
        setattr(sys.modules[parent], child, module)
    else:
        when_imported(parent, lambda package: vars(package).setdefault(child, module))


def _folders_of(path: str) -> Sequence[str] | None:
    """None if there is no such module."""
    if path in sys.modules:
        return getattr(sys.modules[path], "__path__", [])
    parent, _, child = path.rpartition(".")
    # By its last name, as a namespace package's spec would look its parent up in `sys.modules`.
    spec = (
        PathFinder.find_spec(child, _folders_of(parent) or [])
        if parent
        else importlib.util.find_spec(path)
    )
    return None if spec is None else list(spec.submodule_search_locations or [])


class _Stub(ModuleType):
    """A false, empty package whose members are more of the same, and give None when called."""

    def __getattr__(self, name: str) -> ModuleType:
        if name.startswith("_"):
            raise AttributeError(f"{self.__name__} is skipped, so has no {name}")
        path = f"{self.__name__}.{name}"
        return sys.modules.setdefault(path, _stub(path))

    def __call__(self, *args: object, **kwargs: object) -> None:
        return None

    def __len__(self) -> int:
        return 0

    def __iter__(self) -> Any:
        return iter(())


class _StubImporter(MetaPathFinder, Loader):
    def find_spec(self, fullname: str, *_: object, **__: object) -> ModuleSpec | None:
        is_below_stub = isinstance(sys.modules.get(fullname.rpartition(".")[0]), _Stub)
        return ModuleSpec(fullname, self, is_package=True) if is_below_stub else None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _Stub(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        """There is nothing to run."""


_IMPORTER = _StubImporter()


def _stub(path: str) -> ModuleType:
    if _IMPORTER not in sys.meta_path:
        sys.meta_path.insert(0, _IMPORTER)
    return importlib.util.module_from_spec(ModuleSpec(path, _IMPORTER, is_package=True))
