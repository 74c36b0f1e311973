"""Puts Python kernels in front of ATen's own."""

import functools
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import torch

from .allocation import is_out_of_memory
from .autocast import AUTOCAST_KEYS
from .dispatch import Kernel, lasting_library
from .dynamo import never_compiled

# These have all had their turn by the time that a back end's kernel runs. A second turn of autocast
# would widen a half volume on CUDA, where ATen's leaves it as it is.
_ABOVE_KERNELS = functools.reduce(
    lambda keys, name: keys.add(getattr(torch.DispatchKey, name)),
    (*AUTOCAST_KEYS, "FuncTorchDynamicLayerFrontMode", "FuncTorchDynamicLayerBackMode"),
    torch.DispatchKeySet(torch.DispatchKey.AutogradFunctionality),
)


class Overrides:
    """Kernels for ATen's operators, by name, under one dispatch key.

    One that raises a `REFUSALS`, or runs out of memory, defers to ATen's.

    They are registered once and then switched by a flag. The dispatcher takes no lock for a call,
    so unregistering would free a kernel that another thread may be running.
    """

    REFUSALS = (ValueError, TypeError)

    def __init__(self, kernels: Mapping[str, Kernel], key: str) -> None:
        self._kernels, self._key = kernels, key
        self._library: torch.library.Library | None = None
        self._enabled = False

    def enable(self) -> Callable[[], None]:
        """Returns the function that disables them."""
        if self._library is None:
            self._library = lasting_library("aten", "IMPL")
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
                for name in self._kernels:
                    kernel = self._in_front_of_stock(name)
                    self._library.impl(
                        name, kernel, self._key, with_keyset=True, allow_override=True
                    )
        self._enabled = True
        return self._disable

    def _disable(self) -> None:
        self._enabled = False

    def _in_front_of_stock(self, name: str) -> Kernel:
        ours, stock = self._kernels[name], torch.library.get_kernel(f"aten::{name}", self._key)

        @never_compiled
        def kernel(keys: torch.DispatchKeySet, *args: Any, **kwargs: Any) -> Any:
            if self._enabled:
                try:
                    with (
                        torch._C.DisableTorchFunction(),
                        torch._C._ExcludeDispatchKeyGuard(_ABOVE_KERNELS),
                    ):
                        return ours(*args, **kwargs)
                except Exception as error:
                    if not (isinstance(error, self.REFUSALS) or is_out_of_memory(error)):
                        raise
            # Not in the handler, where the error's frames still hold our attempt's tensors.
            return stock.call_boxed(keys, *args, **kwargs)

        return kernel
