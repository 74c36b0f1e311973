"""Sends what a script asks of CUDA or of an NPU to the one device that the user named."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel
from torch.overrides import TorchFunctionMode

_ACCELERATORS = "cuda", "npu"
_TENSOR_TYPES = [
    "Bool",
    "Byte",
    "Char",
    "Short",
    "Int",
    "Long",
    "Half",
    "BFloat16",
    "Float",
    "Double",
]

# Where a device may be passed by position.
_DEVICE_POSITIONS: dict[Any, int] = {torch.device: 0, torch._C._nn._parse_to: 0, Tensor.to: 1}


def redirect(target: str) -> None:
    """`target` is "cpu" or "cuda". This lasts for the rest of the process."""
    _Redirection(target).__enter__()  # type: ignore[no-untyped-call]
    # `backward` is itself a call that the mode makes, so the mode is off while its formulas run.
    _wrap(torch.autograd, "_engine_run_backward", functools.partial(_within_mode, target))
    _wrap(torch.distributed, "init_process_group", functools.partial(_with_backend, target))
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
    """Changes the `device` of every torch function, in the thread that enters it."""

    def __init__(self, target: str) -> None:
        super().__init__()
        self._target = target

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if "device" in kwargs:
            kwargs = kwargs | {"device": _on(self._target, kwargs["device"])}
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
    _assign(
        torch.cuda, **{f"{name}Tensor": getattr(torch, f"{name}Tensor") for name in _TENSOR_TYPES}
    )
    _assign(torch.cuda, set_device=lambda device: None, synchronize=lambda device=None: None)
    _assign(torch.cuda, current_device=lambda: 0)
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
    target: str, original: Callable[..., Any], backend: str | None = None, *args: Any, **kwargs: Any
) -> Any:
    if backend in ("nccl", "hccl"):
        backend = "nccl" if target == "cuda" else "gloo"
    if target == "cpu":
        kwargs.pop("device_id", None)
    return original(backend, *args, **kwargs)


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
