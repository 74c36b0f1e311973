"""Lets tests that are written for CPU tensors run their operators on another device."""

import torch
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode


class OnDevice(TorchDispatchMode):
    """Gives each voxops operator copies on `device`, laid out alike, and fetches its results."""

    def __init__(self, device):
        super().__init__()
        self.device = device

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if op.namespace != "voxops":
            return op(*args, **kwargs or {})
        copies = pytree.tree_map_only(torch.Tensor, lambda t: _copy(t, self.device), args)
        before = torch.are_deterministic_algorithms_enabled()
        torch.use_deterministic_algorithms(True)  # the tests compare bits
        try:
            results = op(*copies)
        finally:
            torch.use_deterministic_algorithms(before)
        for formal, original, copy in zip(op._schema.arguments, args, copies, strict=True):
            if formal.is_write:
                original.copy_(copy)
        return pytree.tree_map_only(torch.Tensor, lambda t: _copy(t, "cpu"), results)


def _copy(tensor, device):
    whole = tensor.as_strided((tensor.untyped_storage().nbytes() // tensor.itemsize,), (1,), 0)
    moved = whole.to(device, copy=True)
    return moved.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())
