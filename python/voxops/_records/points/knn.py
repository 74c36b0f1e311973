import torch
from torch import Tensor

from ... import reference
from ..._inputs import as_batch_of_one, promoted
from ..._widening import widened
from ...ops.points.knn import knn
from ..inputs import random_points, with_ties
from ..record import Record
from ..sample import Arguments


def _inputs(batch: int = 2, points: int = 30, queries: int = 7, k: int = 4) -> Arguments:
    return {
        "points": random_points(batch, points),
        "queries": random_points(batch, queries),
        "k": k,
    }


def _reference(points: Tensor, queries: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """`reference.knn`, whose distances are detached, with their gradient."""
    if points.ndim == 2:
        return as_batch_of_one(_reference, points, queries, k)
    distances, indices = reference.knn(points, queries, k)
    points, queries = promoted(points, queries)
    neighbours = reference.group_points(widened(points).mT, indices)
    offsets = neighbours - widened(queries).mT[..., None]
    smooth = distances.isfinite() & (distances > 0)
    lengths = torch.where(smooth[:, None], offsets, 1).norm(dim=1)
    return distances + (lengths - lengths.detach()).to(distances.dtype), indices


RECORDS = [
    Record(
        name="knn",
        function=knn,
        reference=_reference,
        inputs=_inputs,
        large={"points": 5000, "queries": 700},
        edge_cases=lambda arguments: {
            name: with_ties(arguments[name]) for name in ("points", "queries")
        },
        differentiable=("points", "queries"),
        geometry=("points", "queries"),
        batch_is_optional=True,
        widened_by_autocast=("points", "queries"),
        tolerance=0,  # torch's square root may be a last bit off
        gradient_tolerance=4,
        with_output_size=lambda n: {"k": n},
    )
]
