"""Sends what a script asks of CUDA or of an NPU to the one device that the user named."""

import functools
import re
import threading
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.nn.parallel import DistributedDataParallel
from torch.overrides import TorchFunctionMode

_ACCELERATORS = "cuda", "npu"
_TENSOR_TYPES = "Bool Byte Char Short Int Long Half BFloat16 Float Double"

# Where a device may be passed by position.
_DEVICE_POSITIONS: dict[Any, int] = {torch.device: 0, torch._C._nn._parse_to: 0, Tensor.to: 1}
_BACKEND_POSITIONS = {"init_process_group": 0, "new_group": 2}


def redirect(target: str) -> None:
    """`target` is "cpu" or "cuda". This lasts for the rest of the process."""
    _Redirection(target).__enter__()  # type: ignore[no-untyped-call]
    # `backward` is itself a call that the mode makes, so the mode is off while its formulas run.
    _wrap(torch.autograd, "_engine_run_backward", functools.partial(_within_mode, target))
    _wrap(threading.Thread, "_bootstrap_inner", functools.partial(_within_mode, target))
    if torch.distributed.is_available():
        for name, position in _BACKEND_POSITIONS.items():
            _wrap(torch.distributed, name, functools.partial(_with_backend, target, position))
    _wrap(torch.autocast, "__init__", _autocast_as_cuda)
    _assign(torch, Generator=_generator_class(target))
    torch.serialization.register_package(15, lambda _: None, functools.partial(_restore, target))
    if target == "cpu":
        _do_without_cuda()
    _assign(Tensor, npu=lambda self, device=None, *a, **k: self.cuda(_on(target, device), *a, **k))
    _assign(torch.nn.Module, npu=lambda self, device=None: self.cuda(_on(target, device)))


def _on(target: str, device: Any) -> Any:
    """The device that stands for this one. An integer is an accelerator's index."""
    if type(device) is int:
        return device if target == "cuda" else "cpu"
    if isinstance(device, (str, torch.device)):
        kind, colon, index = str(device).partition(":")
        if kind in _ACCELERATORS and kind != target:
            return "cpu" if target == "cpu" else f"cuda{colon}{index}"
    return device


class _Redirection(TorchFunctionMode):
    """Changes the `device` of every torch function, in a thread that has entered it."""

    def __init__(self, target: str) -> None:
        super().__init__()
        self._target = target

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if "device" in kwargs:
            kwargs = kwargs | {"device": _on(self._target, kwargs["device"])}
        if self._target == "cpu" and kwargs.get("pin_memory"):
            kwargs = kwargs | {"pin_memory": False}
        if func is Tensor.type and len(args) > 1 and isinstance(args[1], str):
            prefix = "torch." if self._target == "cpu" else "torch.cuda."
            args = (args[0], re.sub(r"^torch\.(cuda|npu)\.", prefix, args[1]), *args[2:])
        position = _DEVICE_POSITIONS.get(func, len(args))
        if position < len(args):
            device = _on(self._target, args[position])
            if func is torch.device and device == "cpu":  # which has no index
                return torch.device("cpu")
            args = (*args[:position], device, *args[position + 1 :])
        return func(*args, **kwargs)


def _do_without_cuda() -> None:
    def move(
        self: Tensor,
        device: object = None,
        non_blocking: bool = False,
        memory_format: torch.memory_format = torch.preserve_format,
    ) -> Tensor:
        return self.to("cpu", memory_format=memory_format)

    _assign(Tensor, cuda=move, pin_memory=lambda self, device=None: self)
    _assign(FunctionalTensor, cuda=move)  # which torch.compile traces with, and which has its own
    for kind in _TENSOR_TYPES.split():
        setattr(torch.cuda, f"{kind}Tensor", _tensor_class(f"{kind}Tensor"))
    _assign(torch.cuda, set_device=lambda device: None, synchronize=lambda device=None: None)
    _assign(torch.cuda, current_device=lambda: 0, reset_peak_memory_stats=lambda device=None: None)
    _assign(torch.cuda, is_available=lambda: False)  # a script may set CUDA_VISIBLE_DEVICES again
    # The index -1 makes entering it do nothing.
    _wrap(torch.cuda.device, "__init__", lambda original, self, device: original(self, -1))
    _wrap(DistributedDataParallel, "__init__", _without_device_ids)


def _without_device_ids(
    original: Callable[..., None],
    self: DistributedDataParallel,
    module: torch.nn.Module,
    device_ids: object = None,
    output_device: object = None,
    *args: Any,
    **kwargs: Any,
) -> None:
    original(self, module, None, None, *args, **kwargs)


def _within_mode(target: str, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    with _Redirection(target):
        return original(*args, **kwargs)


def _with_backend(
    target: str, position: int, original: Callable[..., Any], *args: Any, **kwargs: Any
) -> Any:
    if position < len(args):
        args = (*args[:position], _backend_on(target, args[position]), *args[position + 1 :])
    elif "backend" in kwargs:
        kwargs["backend"] = _backend_on(target, kwargs["backend"])
    if target == "cpu":
        kwargs.pop("device_id", None)
    return original(*args, **kwargs)


def _backend_on(target: str, backend: str | None) -> str | None:
    """torch takes any case, and also a list such as "cpu:gloo,cuda:nccl"."""
    if backend is None or not re.search("[nh]ccl", backend.lower()):
        return backend
    if target == "cpu":
        return "gloo"
    return backend.lower().replace("hccl", "nccl").replace("npu:", "cuda:")


def _autocast_as_cuda(
    original: Callable[..., None], self: object, device_type: str, *args: Any, **kwargs: Any
) -> None:
    """Without a GPU, torch warns and turns it off, so the CPU stays in float32."""
    original(self, "cuda" if device_type == "npu" else device_type, *args, **kwargs)


def _generator_class(target: str) -> type:
    """No mode sees this constructor. What it makes is torch's own class, which pickles."""
    plain: Any = torch.Generator

    class Alias(type(plain)):  # type: ignore[misc]
        def __call__(cls, device: Any = "cpu") -> Any:
            return plain(_on(target, device))

        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, plain)

    alias: type = Alias("Generator", (plain,), {"__module__": "torch"})
    return alias


def _tensor_class(name: str) -> type:
    """Acts as the CPU's, but is another class: MMDetection3D reads `Union[both].__args__`."""
    plain = getattr(torch, name)

    class Alias(type):
        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            if "device" in kwargs:
                kwargs["device"] = "cpu"
            return plain(*args, **kwargs)

        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, plain)

    return Alias(f"torch.{name}", (), {"dtype": plain.dtype})  # `Tensor.type` goes by the name


def _restore(target: str, storage: Any, location: str) -> Any:
    """For `torch.load`. None leaves a storage to torch."""
    moved = _on(target, location)
    return (
        None if moved == location else torch.serialization.default_restore_location(storage, moved)
    )


def _assign(owner: object, **members: object) -> None:
    for name, member in members.items():
        setattr(owner, name, member)


def _wrap(owner: object, name: str, wrapper: Callable[..., Any]) -> None:
    """`wrapper` gets the original, and then the arguments."""
    original = getattr(owner, name)
    setattr(owner, name, functools.wraps(original)(lambda *a, **k: wrapper(original, *a, **k)))
