"""Deformable convolution, for callers that state the groups which voxops reads from the shapes."""

from collections.abc import Sequence

from torch import Tensor

from ..._checks import Check

Pair = int | Sequence[int]


def check_groups(
    check: Check, input: Tensor, offset: Tensor, weight: Tensor, groups: int, offset_groups: int
) -> None:
    check.tensors(input=input, offset=offset, weight=weight)
    if not input.ndim == offset.ndim == weight.ndim == 4:
        return  # the operator's own checks say which
    channels, (_, per_group, rows, columns) = input.shape[1], weight.shape
    if check.size("groups", groups) * per_group != channels:
        expected = f"split the input's {channels} channels into the weight's {per_group} each"
        check.fail(ValueError, "groups", expected, groups)
    due = 2 * rows * columns * check.size("the number of deformable groups", offset_groups)
    if offset.shape[1] != due:
        expected = f"have {due} channels for {offset_groups} deformable groups"
        check.fail(ValueError, "offset", expected, offset.shape[1])
