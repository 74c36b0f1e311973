"""Python runs this as each process under `python -m voxops run` starts.

It starts voxops only when the process first imports torch or a library that voxops changes. A
script can so set OMP_NUM_THREADS before torch reads it, and a helper process stays small.
"""

import builtins
import importlib.util
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

LIBRARIES = {
    "GeometricKernelAttention",
    "MultiScaleDeformableAttention",
    "mmcv",
    "mmdet3d",
    "mx_driving",
    "pcdet",
    "projects",
    "spconv",
    "torch",
    "torch_geometric",
    "torch_npu",
    "torch_scatter",
    "transformers",
    "voxops",
}

_plain_import = builtins.__import__
_waiting = True


def _is_loading(name: str) -> bool:
    """As it is if `importlib.import_module` began it, which does not come through here."""
    return bool(getattr(getattr(sys.modules.get(name), "__spec__", None), "_initializing", False))


def _import(
    name: str,
    globals: Any = None,
    locals: Any = None,
    fromlist: Sequence[str] | None = (),
    level: int = 0,
) -> ModuleType:
    global _waiting
    wanted = _waiting and level == 0 and name.partition(".")[0] in LIBRARIES
    if wanted and not _is_loading("torch") and not _is_loading("voxops"):
        _waiting = False
        if builtins.__import__ is _import:
            builtins.__import__ = _plain_import
        if importlib.util.find_spec("voxops"):  # a child may be another environment's Python
            importlib.import_module("voxops._launcher.start").start()
    return _plain_import(name, globals, locals, fromlist, level)


def _give_way() -> None:
    """Leaves the path as it would have been, and runs any sitecustomize that this one hid."""
    sys.path.remove(str(Path(__file__).parent))
    own = sys.modules.pop(__name__)
    if importlib.util.find_spec(__name__):
        importlib.import_module(__name__)
    else:
        sys.modules[__name__] = own


builtins.__import__ = _import
_give_way()
