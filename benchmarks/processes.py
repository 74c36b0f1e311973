"""Runs each timing in a new process, so that earlier allocations cannot affect it."""

import multiprocessing
import os
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar
from unittest import mock

import torch

# glibc then keeps freed blocks. It reads these when a process starts.
REUSE_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 36)}

_IMPORTED_BY_AUTOGRAD = "torch.fx.experimental.symbolic_shapes"

_T = TypeVar("_T")


def _start_threads(threads: int) -> None:
    """New threads may share a core for a while. Each parallel call then waits out a time slice."""
    torch.set_num_threads(threads)
    shared_out, deadline = torch.empty(threads << 16), time.monotonic() + 2
    while timeit.timeit(shared_out.zero_, number=20) > 0.01 and time.monotonic() < deadline:
        pass


def in_new_process(
    threads: int, environment: dict[str, str], function: Callable[..., _T], *args: object
) -> _T:
    # A fork saves the seconds of importing, but only a new program reads the environment.
    context = multiprocessing.get_context("spawn" if environment else "forkserver")
    context.set_forkserver_preload([function.__module__, _IMPORTED_BY_AUTOGRAD])
    with (
        mock.patch.dict(os.environ, environment),
        ProcessPoolExecutor(1, context, _start_threads, (threads,)) as process,
    ):
        return process.submit(function, *args).result()
