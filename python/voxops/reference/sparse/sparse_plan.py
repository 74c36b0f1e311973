import itertools
import math
from collections.abc import Iterator, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from ..._inputs import per_axis, plain
from ..._sparse_plan import SparsePlan

_Sizes = Sequence[int]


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
    """See `voxops.sparse_plan`."""
    shape = tuple(plain(shape))
    kernel, stride, padding, dilation = (
        per_axis(values, len(shape)) for values in (kernel_size, stride, padding, dilation)
    )
    if submanifold:
        window = kernel, stride, _centring(kernel, dilation), dilation
        outputs, output_shape = coords.long(), shape
    else:
        window = kernel, stride, padding, dilation
        output_shape = _output_shape(shape, *window)
        outputs = _find_output_sites(coords, shape, output_shape, *window)
    tables = _link_sites(coords, shape, outputs, output_shape, *window, not submanifold)
    return SparsePlan(outputs, output_shape, coords.long(), shape, *tables)


def _centring(kernel: _Sizes, dilation: _Sizes) -> list[int]:
    """The padding that puts each output at its window's middle."""
    return [size // 2 * step for size, step in zip(kernel, dilation, strict=True)]


def _output_shape(shape: _Sizes, *window: _Sizes) -> tuple[int, ...]:
    axes = zip(shape, *window, strict=True)
    return tuple((n + 2 * p - d * (k - 1) - 1) // s + 1 for n, k, s, p, d in axes)


def _find_output_sites(
    coords: Tensor, shape: _Sizes, output_shape: _Sizes, *window: _Sizes
) -> Tensor:
    sites = coords[_keys(coords, shape) >= 0].long()
    strides, keys = sites.new_tensor([1, *window[1]]), []
    for offset in _offsets(sites, *window):
        corners = sites - offset
        on_stride = (corners % strides == 0).all(1)
        keys.append(torch.where(on_stride, _keys(corners // strides, output_shape), -1))
    key = torch.cat(keys).unique()
    key = key[key >= 0]
    columns: list[Tensor] = []
    for size in reversed(output_shape):
        key, columns = key // max(size, 1), [key % max(size, 1), *columns]
    return torch.stack([key, *columns], 1)


def _link_sites(
    coords: Tensor,
    shape: _Sizes,
    outputs: Tensor,
    output_shape: _Sizes,
    kernel: _Sizes,
    stride: _Sizes,
    padding: _Sizes,
    dilation: _Sizes,
    with_targets: bool,
) -> tuple[Tensor, Tensor | None]:
    keys, rows = _keys(coords, shape).sort(stable=True)
    keys, rows = F.pad(keys, (0, 1), value=2**62), F.pad(rows, (0, 1), value=-1)
    corners = outputs.long() * rows.new_tensor([1, *stride])
    exists, tables = _keys(outputs, output_shape) >= 0, []
    for offset in _offsets(rows, kernel, stride, padding, dilation):
        wanted = _keys(corners + offset, shape)
        place = torch.searchsorted(keys, wanted)
        tables.append(
            torch.where(exists & (wanted >= 0) & (keys[place] == wanted), rows[place], -1)
        )
    sources, count = torch.stack(tables), coords.shape[0]
    targets = None
    if with_targets:
        numbers = torch.arange(sources.shape[1], device=sources.device).expand_as(sources)
        targets = sources.new_full((math.prod(kernel), count + 1), -1).scatter(
            1, sources + 1, numbers
        )
        targets = targets[:, 1:].int().reshape(*kernel, count)
    return sources.int().view(*kernel, outputs.shape[0]), targets


def _offsets(
    like: Tensor, kernel: _Sizes, _: _Sizes, padding: _Sizes, dilation: _Sizes
) -> Iterator[Tensor]:
    """For each tap, from an output's row times the strides to its input's row."""
    axes = zip(kernel, padding, dilation, strict=True)
    for offset in itertools.product(*(range(-p, k * d - p, d) for k, p, d in axes)):
        yield like.new_tensor([0, *offset])


def _keys(coords: Tensor, shape: _Sizes) -> Tensor:
    """They sort as the rows do, and are -1 outside the grid."""
    key, *columns = coords.long().unbind(1)
    inside = key >= 0
    for column, size in zip(columns, shape, strict=True):
        key, inside = key * size + column, inside & (column >= 0) & (column < size)
    return torch.where(inside, key, -1)
