"""Stops or profiles the training loops of mmcv 1 and mmengine.

Both runners call their hooks through one method, even where a model has replaced the loop.
"""

import atexit
import functools
import sys
from collections.abc import Callable
from typing import Any

import torch

from ._steps import ModuleStep, Step

_RUNNERS = {"mmcv.runner": "BaseRunner", "mmengine.runner": "Runner"}

Listener = Callable[[Any, str], None]


def after_hooks(name: str, listener: Listener) -> list[Step]:
    """`listener` gets the runner and the name of the hooks that have just run."""

    def wrap(module: Any) -> None:
        runner = getattr(module, _RUNNERS[module.__name__])
        original = runner.call_hook

        @functools.wraps(original)
        def call_hook(self: Any, fn_name: str, **kwargs: Any) -> None:
            original(self, fn_name, **kwargs)
            listener(self, fn_name)

        runner.call_hook = call_hook

    return [ModuleStep(name, module, wrap, may_be_absent=True) for module in _RUNNERS]


def brake(step: int) -> Listener:
    def listen(runner: Any, event: str) -> None:
        if event == "after_train_iter" and runner.iter + 1 == step:  # it counts after the hooks
            sys.exit(0)

    return listen


def profile(path: str, level: int, **schedule: int) -> Listener:
    if level not in (0, 1, 2):
        raise ValueError(f"with_profiling: level must be 0, 1 or 2, got {level!r}")
    actions = torch.profiler.schedule(**schedule)

    @functools.cache
    def running() -> torch.profiler.profile:
        profiler = torch.profiler.profile(
            schedule=actions,
            on_trace_ready=torch.profiler.tensorboard_trace_handler(path),
            record_shapes=level > 0,
            profile_memory=level == 2,
            with_stack=level == 2,
        )
        profiler.start()
        atexit.register(profiler.stop)  # a brake ends the run with no further hook
        return profiler

    def listen(runner: Any, event: str) -> None:
        if event == "before_train_iter":
            running()
        elif event == "after_train_iter":
            running().step()

    return listen
