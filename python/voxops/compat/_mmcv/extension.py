"""`mmcv._ext`, the module of compiled kernels, for an mmcv that has none."""

import importlib
import sys
from collections.abc import Callable
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import NoReturn

from .._common.missing import not_provided

NAME = "mmcv._ext"


class _NoKernels(ModuleType):
    """Has every name, since mmcv asks for them all on import. Each fails when it is called."""

    def __getattr__(self, name: str) -> Callable[..., NoReturn]:
        if name.startswith("__"):
            raise AttributeError(name)

        def fail(*_: object, **__: object) -> NoReturn:
            if sys.modules.get(NAME) is self:
                raise NotImplementedError(not_provided(f"{NAME}.{name}"))
            cause = "needs a compiled mmcv, or voxops.compat.install(), which was removed"
            raise NotImplementedError(f"{NAME}.{name} {cause}")

        return fail

    def get_compiler_version(self) -> str:
        return "not available"

    def get_compiling_cuda_version(self) -> str:
        return "not available"


# One for the process: modules that imported it keep it from one `install()` to the next.
STAND_IN = _NoKernels(NAME)


class StandInLoader(Loader):
    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return STAND_IN

    def exec_module(self, module: ModuleType) -> None:
        pass


def forget_stand_in() -> None:
    if sys.modules.get(NAME) is STAND_IN:
        del sys.modules[NAME]
        if "mmcv" in sys.modules:
            vars(sys.modules["mmcv"]).pop("_ext", None)


def is_compiled() -> bool:
    try:
        return importlib.import_module(NAME) is not STAND_IN
    except ImportError:
        return False


def has_kernels_for(extension: ModuleType, device_type: str) -> bool:
    """Whether mmcv's own kernels serve a device: any that it was built for, except the CPU."""
    if extension is STAND_IN or device_type == "cpu":
        return False
    return device_type != "cuda" or extension.get_compiling_cuda_version() != "not available"
