"""Puts Python kernels in front of ATen's own."""

import functools
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from .autocast import AUTOCAST_KEYS
from .dispatch import Kernel, lasting_library
from .dynamo import never_compiled

# These have all had their turn by the time that a back end's kernel runs.
_ABOVE_KERNELS = functools.reduce(
    lambda keys, name: keys.add(getattr(torch.DispatchKey, name)),
    (*AUTOCAST_KEYS, "FuncTorchDynamicLayerFrontMode", "FuncTorchDynamicLayerBackMode"),
    torch.DispatchKeySet(torch.DispatchKey.AutogradFunctionality),
)


class Overrides:
    """Kernels for ATen's operators, by name. One that raises a `REFUSALS` defers to ATen's.

    They are registered once and then switched by a flag. The dispatcher takes no lock for a call,
    so unregistering would free a kernel that another thread may be running.
    """

    REFUSALS = (ValueError, TypeError, MemoryError)

    def __init__(self, kernels: Mapping[str, Kernel], keys: Sequence[str]) -> None:
        self._kernels, self._keys = kernels, keys
        self._library: torch.library.Library | None = None
        self._enabled = False

    def enable(self) -> Callable[[], None]:
        """Returns the function that disables them."""
        if self._library is None:
            self._library = lasting_library("aten", "IMPL")
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
                for key in self._keys:
                    for name in self._kernels:
                        kernel = self._in_front_of_stock(name, key)
                        self._library.impl(name, kernel, key, with_keyset=True, allow_override=True)
        self._enabled = True
        return self._disable

    def _disable(self) -> None:
        self._enabled = False

    def _in_front_of_stock(self, name: str, key: str) -> Kernel:
        ours, stock = self._kernels[name], torch.library.get_kernel(f"aten::{name}", key)

        @never_compiled
        def kernel(keys: torch.DispatchKeySet, *args: Any, **kwargs: Any) -> Any:
            if self._enabled:
                try:
                    with (
                        torch._C.DisableTorchFunction(),
                        torch._C._ExcludeDispatchKeyGuard(_ABOVE_KERNELS),
                    ):
                        return ours(*args, **kwargs)
                except self.REFUSALS:
                    pass
            return stock.call_boxed(keys, *args, **kwargs)

        return kernel
