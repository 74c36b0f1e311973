"""Rows of features at the active sites of a batch of grids."""

import copy
from collections.abc import Sequence
from typing import Any

from torch import Tensor

from .._checks import Check
from .._inputs import plain
from ._dense import check_rows, to_dense
from ._sites import Sites

_check = Check("SparseTensor")


class SparseTensor:
    """Features at the active sites of a batch of grids. Every other site is zero.

    The four arguments become attributes, which may be assigned or changed in place.

    Args:
        features: (N, C).
        coords: int32 or int64 (N, 1 + axes): each site's sample, then its position. No site may
            repeat.
        shape: The grid's size along each axis.
        batch_size: The number of samples, some of which may have no site.
    """

    def __init__(
        self, features: Tensor, coords: Tensor, shape: Sequence[int], batch_size: int
    ) -> None:
        sizes = plain(shape)
        if not isinstance(sizes, list):
            _check.fail(TypeError, "shape", "be a sequence of sizes", repr(shape))
        check_rows(_check, features, coords, len(sizes))
        self.features, self.coords = features, coords
        self.shape: tuple[int, ...] = tuple(_check.size("shape", size) for size in sizes)
        self.batch_size: int = _check.size("batch_size", batch_size)
        self._sites = Sites(coords, self.shape)

    def with_features(self, features: Tensor) -> "SparseTensor":
        """A tensor of other features, (N, any), that shares this one's sites and plans."""
        check_rows(_check, features, self.coords, len(self.shape))
        result = copy.copy(self)
        result.features = features
        return result

    def dense(self) -> Tensor:
        """A contiguous (batch_size, C, *shape). Gradients reach the features."""
        return to_dense(self.features, self.coords, (self.batch_size, *self.shape))

    def __copy__(self) -> "SparseTensor":
        result = object.__new__(type(self))
        vars(result).update(vars(self))
        return result

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles and deep copies leave out the plans."""
        return type(self), (self.features, self.coords, self.shape, self.batch_size)

    def __repr__(self) -> str:
        sites, channels = self.features.shape
        return (
            f"SparseTensor({sites=}, {channels=}, shape={self.shape}, batch_size={self.batch_size})"
        )


def sites_of(check: Check, input: SparseTensor, axes: int) -> Sites:
    """Those of a layer's input, as they are now."""
    if not isinstance(input, SparseTensor):
        advice = "SparseSequential passes one only to a SparseModule"
        check.fail(TypeError, "input", "be a SparseTensor", type(input).__name__, advice)
    if len(input.shape) != axes:
        check.fail(ValueError, "input", f"have {axes} axes", f"shape {tuple(input.shape)}")
    check_rows(check, input.features, input.coords, axes)
    input._sites = input._sites.updated(input.coords, input.shape)
    return input._sites


def at_sites(input: SparseTensor, features: Tensor, sites: Sites) -> SparseTensor:
    """The output of a layer that changes the sites."""
    output = copy.copy(input)
    output.features, output.coords = features, sites.coords.to(input.coords.dtype, copy=True)
    output.shape, output._sites = sites.shape, sites
    return output
