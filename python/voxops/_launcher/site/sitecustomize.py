"""Python runs this as each process under `python -m voxops run` starts.

It starts voxops only when the process first imports torch or a library that voxops changes. A
script can so set OMP_NUM_THREADS before torch reads it, and a helper process stays small.
"""

import builtins
import functools
import importlib.util
import sys
from pathlib import Path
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

_watched: list[tuple[object, str, object, object]] = []


def _watch(owner: object, attribute: str) -> None:
    """A function that takes a module's name. A finder would be too late: it runs mid-import."""
    plain = getattr(owner, attribute)

    @functools.wraps(plain)
    def watching(name: str, *args: Any, **kwargs: Any) -> Any:
        is_relative = args[3] if len(args) > 3 else kwargs.get("level")
        wanted = _watched and not is_relative and name.partition(".")[0] in LIBRARIES
        if wanted and not _is_loading("torch") and not _is_loading("voxops"):
            _start()
        return plain(name, *args, **kwargs)

    _watched.append((owner, attribute, plain, watching))
    setattr(owner, attribute, watching)


def _is_loading(name: str) -> bool:
    """As it is if its import began some other way."""
    return bool(getattr(getattr(sys.modules.get(name), "__spec__", None), "_initializing", False))


def _start() -> None:
    while _watched:
        owner, attribute, plain, watching = _watched.pop()
        if getattr(owner, attribute) is watching:
            setattr(owner, attribute, plain)
    if importlib.util.find_spec("voxops"):  # a child may be another environment's Python
        importlib.import_module("voxops._launcher.start").start()


def _give_way() -> None:
    """Leaves the path as it would have been, and runs any sitecustomize that this one hid."""
    sys.path.remove(str(Path(__file__).parent))
    own = sys.modules.pop(__name__)
    if importlib.util.find_spec(__name__):
        importlib.import_module(__name__)
    else:
        sys.modules[__name__] = own


_watch(builtins, "__import__")
_watch(importlib, "import_module")
_watch(importlib.util, "find_spec")
_give_way()
