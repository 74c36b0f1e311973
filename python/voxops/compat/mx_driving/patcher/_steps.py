"""One change to another library, and what happens if it cannot be made."""

import importlib
import logging
from collections.abc import Callable
from types import ModuleType

log = logging.getLogger("mx_driving.patcher")


class Step:
    """A failure is logged, and never reaches the script."""

    name: str
    is_applied = False
    _may_be_absent = False

    def apply(self) -> None:
        if self.is_applied:
            return
        try:
            self.is_applied = self._change()
        except (ImportError, AttributeError) as error:
            level = logging.INFO if self._may_be_absent else logging.WARNING
            log.log(level, "Skipped the patch %s: %s", self.name, error)
        except Exception:
            log.exception("The patch %s failed", self.name)

    def _change(self) -> bool:
        raise NotImplementedError


class ModuleStep(Step):
    """Calls `change` on a module."""

    def __init__(
        self, name: str, module: str, change: Callable[[ModuleType], object], may_be_absent: bool
    ) -> None:
        self.name, self._module, self._function = name, module, change
        self._may_be_absent = may_be_absent

    def _change(self) -> bool:
        self._function(importlib.import_module(self._module))
        return True
