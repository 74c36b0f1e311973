"""What a process under the launcher does before it first uses torch."""

import os

from .. import compat
from .._accelerate import accelerate
from ..compat import _torch_npu
from .devices import redirect


def start() -> None:
    """None of it is ever undone."""
    compat.install()
    accelerate()
    if device := os.environ.get("_VOXOPS_DEVICE"):
        redirect(device)
        _torch_npu.supply()
