import torch


def is_tracing() -> bool:
    """Splitting the work by its size would then fix that size."""
    return torch.compiler.is_compiling() or torch._C._is_tracing()
