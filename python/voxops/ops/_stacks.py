"""Clouds of different sizes, stacked row after row, with a length for each."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .._checks import INDEX_TYPES, Check
from .._inputs import Lengths
from .._runtime import to_dlpack
from .._torch.autograd import transforms_are_active
from ._integers import as_integer_tensor, check_is_near


class Stacks:
    """An operator's stacked arguments. Each method takes them, and then their lengths.

    Args:
        names: For each stacked argument, the name of its lengths.
    """

    def __init__(self, check: Check, **names: str) -> None:
        self._check = check
        self._names = list(names.items())

    def lengths(self, stacks: Sequence[Tensor], given: Sequence[Lengths | None]) -> list[Tensor]:
        """A caller's lengths, as tensors on the stacks' device."""
        device, tensors = stacks[0].device, []
        for (_, name), lengths in zip(self._names, given, strict=True):
            if lengths is None:
                both = " and ".join(name for _, name in self._names)
                self._check.fail(TypeError, both, "be given together", f"{name}=None")
            tensors.append(as_integer_tensor(self._check, name, lengths))
        self.check_shapes(stacks, tensors)
        if all(tensor.device == device for tensor in tensors):
            return tensors
        for (_, name), tensor in zip(self._names, tensors, strict=True):
            check_is_near(self._check, name, tensor, device)
        is_eager = not torch.compiler.is_compiling() and not transforms_are_active()
        if is_eager and all(tensor.is_cpu for tensor in tensors):  # the last chance without a wait
            self.check_values(stacks, tensors)
        return [tensor.to(device, non_blocking=True) for tensor in tensors]

    def check_shapes(self, stacks: Sequence[Tensor], lengths: Sequence[Tensor]) -> None:
        check = self._check
        for (name, lengths_name), stack, sizes in zip(self._names, stacks, lengths, strict=True):
            if stack.ndim != 2:
                check.bad_shape(name, stack, f"(rows, columns) when {lengths_name} are given")
            check.dtype(lengths_name, sizes, INDEX_TYPES)
            if sizes.ndim != 1:
                check.bad_shape(lengths_name, sizes, "(B,)")
            if sizes.shape[0] != lengths[0].shape[0]:
                check.bad_shape(lengths_name, sizes, "(B,)", B=lengths[0].shape[0])

    def check_values(
        self, stacks: Sequence[Tensor], lengths: Sequence[Tensor], least: int = 0
    ) -> None:
        """This synchronises with the lengths' device."""
        for (name, lengths_name), stack, tensor in zip(self._names, stacks, lengths, strict=True):
            sizes, rows = tensor.tolist(), stack.shape[0]
            if (smallest := min(sizes, default=least)) < least:
                got = f"{smallest} for cloud {sizes.index(smallest)}"
                self._check.fail(ValueError, lengths_name, f"be at least {least}", got)
            if sum(sizes) != rows:
                expected = f"add up to the {rows} rows of {name}"
                self._check.fail(ValueError, lengths_name, expected, sum(sizes))

    def for_core(
        self, stacks: Sequence[Tensor], lengths: Sequence[Tensor], least: int = 0
    ) -> list[object]:
        """Each stack and then its offsets, as capsules. On CUDA the core clamps the offsets."""
        if stacks[0].is_cpu:
            self.check_values(stacks, lengths, least)
        capsules = []
        for stack, sizes in zip(stacks, lengths, strict=True):
            offsets = torch.constant_pad_nd(sizes, (1, 0)).cumsum(0)
            capsules += [to_dlpack(stack), to_dlpack(offsets)]
        return capsules
