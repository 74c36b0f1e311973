"""A layer's kernel size, stride, padding and dilation."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from .._checks import Check

Sizes = int | Sequence[int]  # one for every axis, or one for each


class Window(NamedTuple):
    kernel_size: list[int]
    stride: list[int]
    padding: list[int]
    dilation: list[int]


def positive_sizes(check: Check, name: str, sizes: Sizes, axes: int) -> list[int]:
    listed = check.per_axis(name, sizes, axes)
    if 0 in listed:
        check.fail(ValueError, name, "be positive", sizes)
    return listed


def checked_window(
    check: Check, axes: int, kernel_size: Sizes, stride: Sizes, padding: Sizes, dilation: Sizes
) -> Window:
    return Window(
        positive_sizes(check, "kernel_size", kernel_size, axes),
        positive_sizes(check, "stride", stride, axes),
        check.per_axis("padding", padding, axes),
        positive_sizes(check, "dilation", dilation, axes),
    )


def window_of(layer: Any) -> Window:
    """From the attributes of the same names."""
    return Window(*(list(getattr(layer, name)) for name in Window._fields))
