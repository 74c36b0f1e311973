"""What mmcv and mmengine offer only once they have found an NPU."""

import functools
import importlib
from collections.abc import Callable
from typing import Any

from .._common.imports import when_imported
from . import optim


def patch() -> None:
    for builder in ("mmcv.runner.optimizer.builder", "mmengine.optim.optimizer.builder"):
        when_imported(builder, _register_optimizers)
    when_imported("mmcv.device.npu", _use_plain_wrappers)


def _register_optimizers(builder: Any) -> None:
    """Configurations name them."""
    for name in optim.__all__:
        builder.OPTIMIZERS.register_module(module=getattr(optim, name), force=True)


def _use_plain_wrappers(module: Any) -> None:
    """mmcv 1's own would scatter to an NPU."""
    parallel = importlib.import_module("mmcv.parallel")
    module.NPUDataParallel = parallel.MMDataParallel
    module.NPUDistributedDataParallel = distributed = parallel.MMDistributedDataParallel
    for name in ("forward", "train_step", "val_step"):
        setattr(distributed, name, _unpacking(getattr(distributed, name)))


def _unpacking(method: Callable[..., Any]) -> Callable[..., Any]:
    """On the CPU, only the wrapper that is not distributed opens a batch's `DataContainer`s."""

    @functools.wraps(method)
    def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        if not self.device_ids and (args or kwargs):
            (args,), (kwargs,) = self.scatter(args, kwargs, [-1])
        return method(self, *args, **kwargs)

    return call
