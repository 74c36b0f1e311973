"""Other libraries' names, argument orders and conventions, on voxops' kernels."""

from collections.abc import Callable
from contextlib import ExitStack

from .._switch import Handle, Switch
from . import mx_driving
from ._common import aliases as _aliases
from ._mmcv import patching as _mmcv_patching

__all__ = ["install", "mx_driving"]


def install() -> Handle:
    """Makes DrivingSDK's and mmcv's 3D operators use voxops.

    `import mx_driving` gives `voxops.compat.mx_driving`, unless DrivingSDK is installed.

    `mmcv.ops` is changed now, or whenever it is imported. It needs no compiled part. If it has one,
    that keeps the other operators, and the devices other than the CPU that it was built for.

    Returns:
        A handle whose `remove()` undoes this. It is also a context manager.
    """
    return _switch.hold()


def _enable() -> Callable[[], None]:
    undo = ExitStack()
    try:
        undo.callback(_aliases.stand_in("mx_driving", mx_driving))
        _mmcv_patching.patch(undo)
    except BaseException:
        undo.close()
        raise
    return undo.close


_switch = Switch(_enable)
