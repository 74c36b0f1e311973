"""Export to ONNX, where an operator is replaced by its form in standard operators, or refused."""

import sys
from typing import Any

import torch

from .dispatch import Kernel


def exporting_to_onnx() -> bool:
    """Whether this thread is being traced for ONNX. Under Dynamo it is always False."""
    if "torch.onnx" not in sys.modules or not torch.onnx.is_in_onnx_export():  # slow to import
        return False
    # That flag is the whole process's.
    faking = torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FAKE) is not None
    return faking or torch._C._is_tracing()


def check_opset(name: str) -> None:
    """Before opset 16 a scatter cannot add: TorchScript's exporter keeps one term of a sum."""
    from torch.onnx._internal.torchscript_exporter._globals import GLOBALS

    if GLOBALS.in_onnx_export and (opset := GLOBALS.export_onnx_opset_version) < 16:
        raise ValueError(f"{name} needs an ONNX opset_version of 16 or more, got {opset}")


def in_standard_operators(name: str, allocate: Kernel, form: Kernel | None) -> Kernel:
    """What the exporter traces in an operator's place."""

    def kernel(*args: Any) -> Any:
        if form is None:
            raise _refusal(name, has_form=False)
        check_opset(name)
        allocate(*args)  # for its checks
        return form(*args)

    return kernel


def refusing_onnx(name: str, fake: Kernel, has_form: bool) -> Kernel:
    """A fake kernel that keeps the operator itself out of a graph that is bound for ONNX.

    After a refusal the exporter tries again with Dynamo. If that captured the operator, the user
    would see a later, vaguer error instead.
    """

    def kernel(*args: Any) -> Any:
        if exporting_to_onnx():
            raise _refusal(name, has_form)
        return fake(*args)

    return kernel


def _refusal(name: str, has_form: bool) -> NotImplementedError:
    if has_form:
        advice = "exports to ONNX only from a module that calls its function, not from a program"
    else:
        advice = "has no form in standard ONNX operators, so call it outside the exported model"
    return NotImplementedError(f"{name} {advice}")
