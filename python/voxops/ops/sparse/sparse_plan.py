import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ... import _core
from ..._checks import INDEX_TYPES, Check
from ..._inputs import plain
from ..._runtime import as_output, to_dlpack
from ..._sparse_plan import SparsePlan
from ..._torch.library import define
from ...reference.sparse.sparse_plan import (
    _centring,
    _find_output_sites,
    _link_sites,
    _output_shape,
)

_Sizes = Sequence[int]

_MAX_TAPS = 2**20

_check = Check("sparse_plan")


def sparse_plan(
    coords: Tensor,
    shape: Sequence[int],
    kernel_size: int | Sequence[int],
    stride: int | Sequence[int] = 1,
    padding: int | Sequence[int] = 0,
    dilation: int | Sequence[int] = 1,
    *,
    submanifold: bool = False,
) -> SparsePlan:
    """Finds which sites a convolution writes and reads, for `sparse_conv` and `sparse_max_pool`.

    The output has a site wherever a dense convolution's window holds an input. A plan serves any
    number of layers with these sites and this window. On the CPU, a repeated site or one outside
    the grid raises ValueError.

    Args:
        coords: (N, 1 + axes), int32 or int64, in any order: a site's sample, then its cell.
        shape: The grid's size on each of one to four axes.
        kernel_size: This and the next three are `F.conv3d`'s: an integer, or one for each axis.
        submanifold: Whether the output has only the input's sites, in their order. The kernel must
            then be odd and the stride 1. The window is centred, whatever `padding` is.

    Returns:
        A plan whose `coords`, as int64, and `shape` are the output's. New sites ascend, by sample
        first.
    """
    _check.tensors(coords=coords)
    grid = plain(shape)
    if not isinstance(grid, list) or not 1 <= len(grid) <= 4:
        _check.fail(ValueError, "shape", "be a sequence of one to four sizes", repr(grid))
    grid = tuple(_check.sizes("shape", grid, len(grid)))
    kernel = _positive("kernel_size", kernel_size, len(grid))
    stride = _positive("stride", stride, len(grid))
    padding = _check.per_axis("padding", padding, len(grid))
    dilation = _positive("dilation", dilation, len(grid))
    if math.prod(kernel) > _MAX_TAPS:
        _check.fail(ValueError, "kernel_size", "have at most 2^20 taps", tuple(kernel))

    if _check.flag("submanifold", submanifold):
        if any(size % 2 == 0 for size in kernel):
            _check.fail(ValueError, "kernel_size", "be odd in a submanifold plan", tuple(kernel))
        if any(step != 1 for step in stride):
            _check.fail(ValueError, "stride", "be 1 in a submanifold plan", tuple(stride))
        window = kernel, stride, _centring(kernel, dilation), dilation
        sources, _ = link_sites(coords, grid, coords, grid, *window, False)
        sites = coords.long()
        return SparsePlan(sites, grid, sites, grid, sources, None)

    window = kernel, stride, padding, dilation
    output_shape = _output_shape(grid, *window)
    if any(size < 1 for size in output_shape):
        expected = f"hold a kernel of {tuple(kernel)} with dilation {tuple(dilation)} once padded"
        _check.fail(ValueError, "shape", expected, grid)
    outputs = _find_sites(coords, grid, output_shape, *window)
    tables = link_sites(coords, grid, outputs, output_shape, *window, True)
    return SparsePlan(outputs, output_shape, coords.long(), grid, *tables)


def _positive(name: str, values: Any, axes: int) -> list[int]:
    sizes = _check.per_axis(name, values, axes)
    if any(size == 0 for size in sizes):
        _check.fail(ValueError, name, "be positive", tuple(sizes))
    return sizes


def _check_sites(name: str, coords: Tensor, shape: _Sizes) -> None:
    _check.dtype(name, coords, INDEX_TYPES)
    if coords.ndim != 2 or coords.shape[1] != 1 + len(shape):
        _check.bad_shape(name, coords, f"(N, {1 + len(shape)}): a sample, then the grid's axes")


def _fake_sites(coords: Tensor, shape: _Sizes, *_: _Sizes) -> Tensor:
    _check_sites("coords", coords, shape)
    count: Any = torch.library.get_ctx().new_dynamic_size()
    return coords.new_empty(count, coords.shape[1], dtype=torch.int64)


def _native_sites(coords: Tensor, shape: _Sizes, output_shape: _Sizes, *window: _Sizes) -> Tensor:
    _check_sites("coords", coords, shape)
    # The most outputs that can read one input. Along an axis, one tap in s / gcd(s, d) reaches it.
    readers = math.prod(-(-k * math.gcd(s, d) // s) for k, s, _, d in zip(*window, strict=True))
    sites = coords.new_empty(coords.shape[0] * readers, coords.shape[1], dtype=torch.int32)
    total = coords.new_empty(1, dtype=torch.int64)
    _core.find_output_sites(
        to_dlpack(coords), shape, window, output_shape, as_output(sites), as_output(total)
    )
    return sites[: int(total)].long()


def _portable_sites(coords: Tensor, shape: _Sizes, *rest: _Sizes) -> Tensor:
    _check_sites("coords", coords, shape)
    return _find_output_sites(coords, shape, *rest)


_WINDOW = "int[] kernel_size, int[] stride, int[] padding, int[] dilation"

_find_sites = define(
    f"sparse_plan(Tensor coords, SymInt[] shape, SymInt[] output_shape, {_WINDOW}) -> Tensor",
    allocate=_fake_sites,
    native=_native_sites,
    portable=_portable_sites,
    sized_by_data=True,
)


def link_sites(*args: Any) -> tuple[Tensor, Tensor | None]:
    """A plan's two tables, between any two lists of sites. It takes its operator's arguments."""
    sources, targets = _link(*args)
    return sources, targets if args[-1] else None


def _allocate_tables(
    coords: Tensor, shape: _Sizes, outputs: Tensor, output_shape: _Sizes, *rest: Any
) -> tuple[Tensor, ...]:
    _check_sites("coords", coords, shape)
    _check_sites("the output's coords", outputs, output_shape)
    kernel, *_, with_targets = rest
    counts = outputs.shape[0], coords.shape[0] if with_targets else 0
    return tuple(coords.new_empty(*kernel, count, dtype=torch.int32) for count in counts)


def _native_tables(
    coords: Tensor, shape: _Sizes, outputs: Tensor, output_shape: _Sizes, *rest: Any
) -> tuple[Tensor, ...]:
    tables = _allocate_tables(coords, shape, outputs, output_shape, *rest)
    (*window, with_targets), (sources, targets) = rest, (table.flatten(0, -2) for table in tables)
    sides = to_dlpack(coords), shape, to_dlpack(outputs), output_shape
    _core.link_sites(
        *sides, window, as_output(sources), as_output(targets if with_targets else None)
    )
    return tables


def _portable_tables(*args: Any) -> tuple[Tensor, ...]:
    sources, targets = _link_sites(*args)
    return sources, sources[..., :0] if targets is None else targets


_link = define(
    "link_sites(Tensor coords, SymInt[] shape, Tensor output_coords, SymInt[] output_shape,"
    f" {_WINDOW}, bool with_targets) -> (Tensor sources, Tensor targets)",
    allocate=_allocate_tables,
    native=_native_tables,
    portable=_portable_tables,
    batched=False,
)
