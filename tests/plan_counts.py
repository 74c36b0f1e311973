"""Watches the plans that layers build."""

import weakref

import torch
from torch.overrides import TorchFunctionMode


class Plans(TorchFunctionMode):
    """Has a weak reference to the `sources` of each that is built inside it."""

    def __init__(self):
        super().__init__()
        self.built = []

    def __torch_function__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        if func is torch.ops.voxops.link_sites.default:
            self.built.append(weakref.ref(result[0]))
        return result

    @property
    def alive(self):
        return sum(table() is not None for table in self.built)
