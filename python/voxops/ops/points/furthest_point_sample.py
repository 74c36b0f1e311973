from functools import partial

import torch
from torch import Tensor

from ... import _core, reference
from ..._checks import FLOAT_TYPES, Check
from ..._inputs import Lengths, as_batch_of_one
from ..._runtime import as_output, to_dlpack
from ..._torch.dispatch import Kernel
from ..._torch.library import define
from ...reference.points.furthest_point_sample import _sample_by_distances
from .._stacks import Stacks

_check = Check("furthest_point_sample")
_stacks = Stacks(_check, points="lengths")


def furthest_point_sample(
    points: Tensor, num_samples: int, *, lengths: Lengths | None = None
) -> Tensor:
    """Starts at point 0, and repeatedly takes the point furthest from all those taken so far.

    Ties go to the lowest index, so once the distinct points run out, the first is repeated. After
    the start, a point that is not finite is never taken.

    Args:
        points: (B, N, 3), or one cloud without the B, which the result then lacks too.
        lengths: (B,), the sizes of the clouds that are stacked in `points`, which is then (N, 3).
            Indices are rows of the stack.

    Returns:
        (B, num_samples) int64 indices.
    """
    _check.tensors(points=points)
    _check.points(points)
    if lengths is None:
        return _call(_sample, "points", points, num_samples)
    sizes = _stacks.lengths([points], [lengths])
    samples: Tensor = _stacked(points, *sizes, _check.size("num_samples", num_samples))
    return samples


def sample_by_distances(distances: Tensor, num_samples: int) -> Tensor:
    """The same, where row i of `distances`, (B, N, N), says how far each point is from point i."""
    _check.tensors(distances=distances)
    if not 2 <= distances.ndim <= 3 or distances.shape[-2] != distances.shape[-1]:
        _check.bad_shape("distances", distances, "(B, N, N) or (N, N)")
    return _call(_sample_matrix, "distances", distances, num_samples)


def _call(op: Kernel, name: str, source: Tensor, num_samples: int) -> Tensor:
    count = _check.size("num_samples", num_samples)
    if source.ndim == 2:
        _check_not_empty(name, source, count)
        op = partial(as_batch_of_one, op)
    samples: Tensor = op(source, count)
    return samples


def _check_not_empty(name: str, source: Tensor, count: int) -> None:
    if source.shape[-2] == 0 and count > 0 and (source.ndim == 2 or source.shape[0] > 0):
        _check.fail(ValueError, name, "hold a point to sample", tuple(source.shape))


def _empty_samples(name: str, source: Tensor, count: int) -> Tensor:
    _check.dtype(name, source, FLOAT_TYPES)
    _check_not_empty(name, source, count)
    return source.new_empty(source.shape[0], count, dtype=torch.int64)


def _allocate(points: Tensor, count: int) -> Tensor:
    _check.cloud(points)
    return _empty_samples("points", points, count)


def _native(points: Tensor, count: int) -> Tensor:
    samples = _allocate(points, count)
    _core.furthest_point_sample(to_dlpack(points), as_output(samples))
    return samples


_sample = define(
    "furthest_point_sample(Tensor points, SymInt num_samples) -> Tensor",
    allocate=_allocate,
    native=_native,
    portable=reference.furthest_point_sample,
)


def _allocate_stacked(points: Tensor, lengths: Tensor, count: int) -> Tensor:
    _stacks.check_shapes([points], [lengths])
    _check.dtype("points", points, FLOAT_TYPES)
    return points.new_empty(lengths.shape[0], count, dtype=torch.int64)


def _native_stacked(points: Tensor, lengths: Tensor, count: int) -> Tensor:
    samples = _allocate_stacked(points, lengths, count)
    inputs = _stacks.for_core([points], [lengths], least=min(count, 1))
    _core.furthest_point_sample_stacked(*inputs, as_output(samples))
    return samples


def _portable_stacked(points: Tensor, lengths: Tensor, count: int) -> Tensor:
    _stacks.check_values([points], [lengths], least=min(count, 1))
    return reference.furthest_point_sample(points, count, lengths=lengths)


_stacked = define(
    "furthest_point_sample_stacked(Tensor points, Tensor lengths, SymInt num_samples) -> Tensor",
    allocate=_allocate_stacked,
    native=_native_stacked,
    portable=_portable_stacked,
    batched=False,
)


def _allocate_for_matrix(distances: Tensor, count: int) -> Tensor:
    if distances.ndim != 3 or distances.shape[1] != distances.shape[2]:
        _check.bad_shape("distances", distances, "(B, N, N)")
    return _empty_samples("distances", distances, count)


def _native_for_matrix(distances: Tensor, count: int) -> Tensor:
    samples = _allocate_for_matrix(distances, count)
    _core.furthest_point_sample_by_distances(to_dlpack(distances), as_output(samples))
    return samples


_sample_matrix = define(
    "furthest_point_sample_by_distances(Tensor distances, SymInt num_samples) -> Tensor",
    allocate=_allocate_for_matrix,
    native=_native_for_matrix,
    portable=_sample_by_distances,
)
