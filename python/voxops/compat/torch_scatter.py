"""torch_scatter's reductions, with its argument orders, defaults and rules."""

import torch
from torch import Tensor

from .._checks import INDEX_TYPES, Check
from ._common.aliases import missing_attribute
from ._common.scatter import Scatter

__all__ = [
    "scatter",
    "scatter_add",
    "scatter_max",
    "scatter_mean",
    "scatter_min",
    "scatter_mul",
    "scatter_sum",
    "segment_csr",
]

__version__ = "2.1.2"  # the release whose interface this follows

__getattr__ = missing_attribute("torch_scatter")


def scatter_sum(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """The sum of the elements of `src` that `index` sends to each place along `dim`."""
    return Scatter.of(Check("scatter_sum"), src, index, dim, out, dim_size).sum()


def scatter_mean(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """Their mean, or 0 if there are none."""
    return Scatter.of(Check("scatter_mean"), src, index, dim, out, dim_size).mean()


def scatter_mul(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """Their product, or 1 if there are none."""
    return Scatter.of(Check("scatter_mul"), src, index, dim, out, dim_size).product()


def scatter_max(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Their maximum and where it first is, or 0 and the length of `src`. NaN is passed over."""
    return Scatter.of(Check("scatter_max"), src, index, dim, out, dim_size).extremum("max")


def scatter_min(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> tuple[Tensor, Tensor]:
    """As `scatter_max`."""
    return Scatter.of(Check("scatter_min"), src, index, dim, out, dim_size).extremum("min")


scatter_add = scatter_sum


def scatter(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    """Any of those, by its name."""
    check = Check("scatter")
    reduce = check.choice("reduce", reduce, ("sum", "add", "mean", "mul", "min", "max"))
    return _values(Scatter.of(check, src, index, dim, out, dim_size), reduce)


def segment_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None, reduce: str = "sum"
) -> Tensor:
    """Reduces each run from `indptr[..., i]` to `indptr[..., i + 1]`, along that last axis."""
    check = Check("segment_csr")
    reduce = check.choice("reduce", reduce, ("sum", "add", "mean", "min", "max"))
    check.tensors(src=src, indptr=indptr)
    check.dtype("indptr", indptr, INDEX_TYPES)
    if not 1 <= indptr.ndim <= src.ndim:
        check.fail(ValueError, "indptr", f"have 1 to {src.ndim} axes", indptr.ndim)
    dim, size = indptr.ndim - 1, max(indptr.shape[-1] - 1, 0)
    places = torch.arange(src.shape[dim], device=src.device).expand(*indptr.shape[:-1], -1)
    runs = torch.searchsorted(indptr.contiguous(), places.contiguous(), right=True) - 1
    # What lies before the first run joins what lies after the last, in a run that is left out.
    runs.masked_fill_(runs < 0, size)
    call = Scatter.of(check, src, runs, dim, None, size + 1)
    values = call.mean("trunc") if reduce == "mean" else _values(call, reduce)
    values = values.narrow(dim, 0, size)
    return values.contiguous() if out is None else out.copy_(values)


def _values(call: Scatter, reduce: str) -> Tensor:
    if reduce in ("min", "max"):
        return call.extremum(reduce)[0]
    return {"mean": call.mean, "mul": call.product}.get(reduce, call.sum)()
