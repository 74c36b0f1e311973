"""Other libraries' names, argument orders and conventions, on voxops' kernels."""

from .._switch import Handle, Switch
from . import _aliases, mx_driving

__all__ = ["install", "mx_driving"]

_switch = Switch(lambda: _aliases.stand_in("mx_driving", mx_driving))


def install() -> Handle:
    """Makes `import mx_driving` give `voxops.compat.mx_driving`, unless DrivingSDK is installed.

    Returns:
        A handle whose `remove()` undoes this. It is also a context manager.
    """
    return _switch.hold()
