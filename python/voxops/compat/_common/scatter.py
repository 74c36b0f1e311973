"""Scatter reductions along any axis, of any real type, by torch_scatter's rules.

Each becomes one `scatter_reduce` of rows, or of single elements if the index differs across a row.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ..._checks import INDEX_TYPES, Check
from ...ops.voxels.scatter_reduce import scatter_reduce
from ...reference._common.tracing import is_tracing
from .casts import as_int, as_scores, held_for_backward


def is_surely_finite(tensor: Tensor) -> bool:
    """A quick test that spares a masked copy. It says no where it would have to wait or guess."""
    return tensor.is_cpu and not is_tracing() and bool(tensor.detach().sum().isfinite())


def _broadcast(check: Check, index: Tensor, src: Tensor, dim: int) -> Tensor:
    """An index of one axis lies along `dim`. Any other is repeated over the trailing axes."""
    shape = [1] * dim + [*index.shape] if index.ndim == 1 else [*index.shape]
    shape += [1] * (src.ndim - len(shape))
    sizes = zip(shape, src.shape, strict=False)
    if len(shape) > src.ndim or any(size not in (1, whole) for size, whole in sizes):
        expected = f"broadcast to {tuple(src.shape)} along axis {dim}"
        check.fail(ValueError, "index", expected, tuple(index.shape))
    return index.view(shape).expand(src.shape)


@dataclass(frozen=True)
class Scatter:
    """The checked arguments of a call."""

    src: Tensor
    index: Tensor  # in src's shape
    dim: int
    size: int
    out: Tensor | None

    @classmethod
    def of(
        cls,
        check: Check,
        src: Tensor,
        index: Tensor,
        dim: int,
        out: Tensor | None,
        dim_size: int | None,
    ) -> "Scatter":
        check.tensors(src=src, index=index, **({} if out is None else {"out": out}))
        check.dtype("index", index, INDEX_TYPES)
        if not -src.ndim <= (dim := as_int(dim)) < src.ndim:
            check.fail(IndexError, "dim", f"be an axis of src, which has {src.ndim}", dim)
        dim %= src.ndim
        if out is not None:
            if out.ndim != src.ndim or out.shape != _resized(src, dim, out.shape[dim]):
                check.bad_shape("out", out, f"{tuple(src.shape)}, but for axis {dim}")
            size = out.shape[dim]
        elif dim_size is not None:
            size = check.size("dim_size", as_int(dim_size))
        else:
            size = max(int(index.max()) + 1, 0) if index.numel() else 0
        if index.is_cpu and not is_tracing():  # the operator would drop a -1
            check.indices("index", index, size)
        return cls(src, _broadcast(check, index, src, dim), dim, size, out)

    def sum(self) -> Tensor:
        sums = self._reduce(self.src, "sum")
        return sums if self.out is None else self.out.add_(sums)

    def mean(self, rounding: str = "floor") -> Tensor:
        """`out` is summed but not counted. `rounding` is for integers."""
        if self.out is None and self.src.is_floating_point():
            return self._reduce(self.src, "mean")
        counts = self._reduce(torch.ones_like(self.src, dtype=torch.int64), "sum").clamp_(min=1)
        mode = None if self.src.is_floating_point() else rounding
        return self.sum().div_(counts, rounding_mode=mode)

    def product(self) -> Tensor:
        ones = self.src.new_ones(_resized(self.src, self.dim, self.size))
        products = ones.scatter_reduce(self.dim, self.index.long(), self.src, "prod")
        return products if self.out is None else self.out.mul_(products)

    def extremum(self, reduce: str, *, beats_equal_out: bool = False) -> tuple[Tensor, Tensor]:
        """The "max" or "min", and the first place that holds it.

        NaN and the worst infinity are passed over. With no winner, the place is `src`'s length
        and the value is `out`'s, or else 0.
        """
        src, length = self.src, self.src.shape[self.dim]
        worst = -math.inf if reduce == "max" else math.inf
        if not src.is_floating_point():
            _, places = self._winners(as_scores(src), reduce)
            padded = torch.cat([src, src.new_zeros(_resized(src, self.dim, 1))], self.dim)
            values = padded.gather(self.dim, places)
        elif is_surely_finite(src):
            values, places = self._winners(src, reduce)
        else:
            values, places = self._winners(src.masked_fill(src.isnan(), worst), reduce)
            lost = values == worst
            values, places = values.masked_fill(lost, 0), places.masked_fill(lost, length)
        if self.out is None:
            return values, places
        wins = values > self.out if reduce == "max" else values < self.out
        wins = (wins | (values == self.out) if beats_equal_out else wins) & (places < length)
        return self.out.copy_(values.where(wins, self.out)), places.where(wins, length)

    def _reduce(self, src: Tensor, reduce: str) -> Tensor:
        if not src.is_floating_point():  # only ever a sum, and exact in any order
            zeros = src.new_zeros(_resized(src, self.dim, self.size))
            return zeros.scatter_add_(self.dim, self.index.long(), src)
        rows, cells, width = self._as_rows(src)
        return self._from_rows(scatter_reduce(rows, cells, self.size * width, reduce=reduce))

    def _winners(self, src: Tensor, reduce: str) -> tuple[Tensor, Tensor]:
        rows, cells, width = self._as_rows(src)
        size = self.size * width
        values, winners = scatter_reduce(rows, cells, size, reduce=reduce, return_indices=True)
        places = winners // width if width > 1 else winners
        places = places.masked_fill(places < 0, src.shape[self.dim])
        return self._from_rows(values), self._from_rows(places)

    def _as_rows(self, src: Tensor) -> tuple[Tensor, Tensor, int]:
        """The rows, each one's cell, and how many cells there are to a place along `dim`."""
        rows, index = src.movedim(self.dim, 0), self.index.movedim(self.dim, 0)
        across = zip(index.shape[1:], index.stride()[1:], strict=True)
        if all(size == 1 or (size > 1 and step == 0) for size, step in across):
            cells = index.as_strided(index.shape[:1], index.stride()[:1])
            return rows, held_for_backward(cells, src), 1
        width = math.prod(rows.shape[1:])
        columns = torch.arange(width, device=index.device).view(rows.shape[1:])
        return rows.flatten(), (index.long() * width + columns).flatten(), width

    def _from_rows(self, rows: Tensor) -> Tensor:
        others = self.src.movedim(self.dim, 0).shape[1:]
        if rows.shape != (self.size, *others):
            rows = rows.view(self.size, *others)
        return rows.movedim(0, self.dim).contiguous() if self.dim else rows


def _resized(src: Tensor, dim: int, size: int) -> tuple[int, ...]:
    return *src.shape[:dim], size, *src.shape[dim + 1 :]
