import torch
from torch import Tensor


def widened(tensor: Tensor) -> Tensor:
    """In the type that arithmetic is done in: float32 for the half types."""
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))
