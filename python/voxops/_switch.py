"""A change to the whole process, which lasts for as long as any handle to it does."""

import threading
from collections.abc import Callable
from contextlib import ExitStack


class Handle:
    """Undoes a change with `remove()`, or at the end of a `with` block."""

    def __init__(self, release: Callable[["Handle"], None]) -> None:
        self._release = release

    def remove(self) -> None:
        """The change goes with the last of its handles. A second call does nothing."""
        self._release(self)

    def __enter__(self) -> "Handle":
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()


class Switch:
    def __init__(self, enable: Callable[[], Callable[[], None]]) -> None:
        """`enable` returns the function that undoes the change."""
        self._enable = enable
        self.is_on = False
        self._handles: set[Handle] = set()
        self._lock = threading.Lock()

    def hold(self) -> Handle:
        with self._lock:
            if not self._handles:
                self._disable, self.is_on = self._enable(), True
            handle = Handle(self._release)
            self._handles.add(handle)
            return handle

    def _release(self, handle: Handle) -> None:
        with self._lock:
            if self._handles == {handle}:
                self._disable()
                self.is_on = False
            self._handles.discard(handle)


def hold_all(*switches: Switch) -> Handle:
    """One handle to several changes."""
    with ExitStack() as held:
        for switch in switches:
            held.enter_context(switch.hold())
        undo = held.pop_all()
    return Handle(lambda _: undo.close())
