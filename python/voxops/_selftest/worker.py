"""Makes calls in a child process, so that a crash, a hang or a poisoned GPU ends only one call."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

_T = TypeVar("_T")


class CallFailedError(Exception):
    """`kind` is "raised", "crashed" or "hung"."""

    def __init__(self, kind: str, detail: str) -> None:
        super().__init__(detail)
        self.kind = kind


class Worker:
    """A call that fails ends the child, as CUDA's errors are sticky. The next starts another."""

    def __init__(self, patience: int) -> None:
        self._patience = patience  # in seconds, for each call
        self._child: tuple[BaseProcess, Connection] | None = None

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def call(self, function: Callable[..., _T], *args: object) -> _T:
        self._child = self._child or _start()
        process, pipe = self._child
        try:
            pipe.send((function, args, self._patience))
            if pipe.poll(self._patience):
                result: _T
                result, error = pipe.recv()
                if error is None:
                    return result
                failure = CallFailedError("raised", error)
            else:
                failure = CallFailedError("hung", f"no answer in {self._patience} s")
        except (EOFError, ConnectionError):
            process.join(self._patience)
            failure = CallFailedError("crashed", _cause_of_death(process.exitcode or 0))
        self.stop()
        raise failure

    def stop(self) -> None:
        if self._child is not None:
            (process, pipe), self._child = self._child, None
            process.kill()
            process.join(self._patience)
            pipe.close()


def _start() -> tuple[BaseProcess, Connection]:
    # A fork server imports torch once for all the children. macOS cannot use its GPU after a fork.
    context: Any = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")
    context.set_forkserver_preload(["torch"])
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs,), daemon=True)
    process.start()
    theirs.close()
    return process, ours


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    os.dup2(2, 1)  # and so is standard output
    while True:
        try:
            function, args, patience = pipe.recv()
        except EOFError:
            return
        signal.alarm(2 * patience)  # ends a hang even if the parent has been killed
        answer: tuple[object, str | None]
        try:
            answer = function(*args), None
        except Exception as error:
            answer = None, f"{type(error).__name__}: {error}"
        signal.alarm(0)
        pipe.send(answer)


def _cause_of_death(code: int) -> str:
    return f"{signal.strsignal(-code)} (signal {-code})" if code < 0 else f"exit status {code}"
