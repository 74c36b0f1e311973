from typing import Any

import torch
from torch import Tensor

from ... import _core, reference
from ..._checks import INDEX_TYPES, Check
from ..._runtime import as_output, to_dlpack
from ..._torch.library import define

_check = Check("unique_voxels")


def unique_voxels(coords: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The distinct rows of `coords`, ascending, with column 0 the most significant.

    A row with a negative coordinate is dropped, as `voxel_coords` marks a point outside its grid.

    Args:
        coords: (N, K), int32 or int64.

    Returns:
        `voxels`, (V, K); `inverse`, (N,), each row's voxel or -1, as `scatter_reduce` takes it; and
        the `counts` of each voxel's rows, (V,). All are int64.
    """
    _check.tensors(coords=coords)
    results: tuple[Tensor, Tensor, Tensor] = _forward(coords)
    return results


def _check_coords(coords: Tensor) -> None:
    _check.dtype("coords", coords, INDEX_TYPES)
    if coords.ndim != 2:
        _check.bad_shape("coords", coords, "(N, K)")


def _empty_results(coords: Tensor, voxels: Any) -> tuple[Tensor, ...]:
    shapes = (voxels, coords.shape[1]), coords.shape[:1], (voxels,)
    return tuple(coords.new_empty(shape, dtype=torch.int64) for shape in shapes)


def _fake(coords: Tensor) -> tuple[Tensor, ...]:
    _check_coords(coords)
    return _empty_results(coords, torch.library.get_ctx().new_dynamic_size())


def _native(coords: Tensor) -> tuple[Tensor, ...]:
    _check_coords(coords)
    voxels, inverse, counts = _empty_results(coords, coords.shape[0])
    total = counts.new_empty(1)
    _core.unique_voxels(to_dlpack(coords), *map(as_output, (voxels, counts, inverse, total)))
    count = int(total)
    return voxels[:count], inverse, counts[:count]


def _portable(coords: Tensor) -> tuple[Tensor, ...]:
    _check_coords(coords)
    return reference.unique_voxels(coords)


_forward = define(
    "unique_voxels(Tensor coords) -> (Tensor voxels, Tensor inverse, Tensor counts)",
    allocate=_fake,
    native=_native,
    portable=_portable,
    sized_by_data=True,
)
