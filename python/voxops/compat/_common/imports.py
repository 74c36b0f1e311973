"""Changes to another library that hold whether it has been imported yet or not."""

import sys
from collections.abc import Callable, Iterable, Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Runner = Callable[[Loader, ModuleType], None]


def when_imported(
    name: str, then: Callable[[ModuleType], None], otherwise: Loader | None = None
) -> Callable[[], None]:
    """Calls `then` on a module, now or before any importer sees it. Returns what cancels this.

    `otherwise` loads the module if it does not exist, or is only a bare folder.
    """
    if (module := sys.modules.get(name)) is not None:
        then(module)

    def run(loader: Loader, module: ModuleType) -> None:
        loader.exec_module(module)
        then(module)

    return around_import(name, run, otherwise)


def around_import(name: str, run: Runner, otherwise: Loader | None = None) -> Callable[[], None]:
    """Has `run` execute a module, if it is imported from now on. Returns what cancels this."""
    watcher = _Watcher(name, run, otherwise)
    sys.meta_path.insert(0, watcher)
    return lambda: sys.meta_path.remove(watcher)


def rebind(pairs: Iterable[tuple[object, object]]) -> None:
    """Replaces each pair's first by its second, in every module that has imported it by name."""
    # By id, as a module may hold what cannot be hashed or compared. The pair keeps the id in use.
    by_id = {id(old): (old, new) for old, new in pairs}
    for module in list(sys.modules.values()) if by_id else ():
        if issubclass(type(module), ModuleType):
            names = object.__getattribute__(module, "__dict__")  # `vars` would wake a lazy module
            for name, value in list(names.items()):
                if id(value) in by_id:
                    names[name] = by_id[id(value)][1]


class _Watcher(MetaPathFinder):
    def __init__(self, name: str, run: Runner, otherwise: Loader | None) -> None:
        self._name, self._run, self._otherwise = name, run, otherwise

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if fullname != self._name:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (f.find_spec(fullname, path, target) for f in later if hasattr(f, "find_spec"))
        spec = next(filter(None, specs), None)
        if (spec is None or spec.loader is None) and self._otherwise is not None:
            spec = ModuleSpec(fullname, self._otherwise)
        if spec is not None and spec.loader is not None:
            spec.loader = _Running(spec.loader, self._run)
        return spec


class _Running(Loader):
    def __init__(self, loader: Loader, run: Runner) -> None:
        self._loader, self._run = loader, run

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        return self._loader.create_module(spec)

    def exec_module(self, module: ModuleType) -> None:
        if module.__spec__ is not None:
            module.__loader__ = module.__spec__.loader = self._loader
        self._run(self._loader, module)
