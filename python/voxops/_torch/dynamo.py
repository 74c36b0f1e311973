"""Keeps `torch.compile` out of kernels."""

from torch._C._dynamo import eval_frame

from .dispatch import Kernel

_SKIP = eval_frame._FrameAction.SKIP


def never_compiled(function: Kernel) -> Kernel:
    """Marks a function so that Dynamo compiles neither its frames nor any that they call.

    After a graph break Dynamo compiles each Python frame that starts, even one that the dispatcher
    calls. It can still inline the function into a caller's graph. Unlike `torch.compiler.disable`,
    the mark costs a call nothing, and needs no slow import.
    """
    strategy = eval_frame._FrameExecStrategy(_SKIP, _SKIP)
    eval_frame.set_code_exec_strategy(function.__code__, strategy)
    return function
