from dataclasses import replace

import torch
from torch import Tensor

from ... import reference
from ..._inputs import promoted
from ..._widening import widened
from ...ops.points.knn import knn
from ..inputs import random_lengths, random_points, with_an_empty_cloud, with_ties
from ..record import Record
from ..sample import Arguments


def _inputs(
    batch: int = 2, points: int = 30, queries: int = 7, columns: int = 3, k: int = 4
) -> Arguments:
    return {
        "points": random_points(batch, points, columns=columns),
        "queries": random_points(batch, queries, columns=columns),
        "k": k,
    }


def _stacked_inputs(
    batch: int = 3, points: int = 30, queries: int = 7, columns: int = 3, k: int = 4
) -> Arguments:
    lengths, query_lengths = random_lengths(batch, points), random_lengths(batch, queries)
    return {
        "points": random_points(int(lengths.sum()), columns=columns),
        "queries": random_points(int(query_lengths.sum()), columns=columns),
        "k": k,
        "lengths": lengths,
        "query_lengths": query_lengths,
    }


def _edge_cases(arguments: Arguments) -> Arguments:
    changes = {name: with_ties(arguments[name]) for name in ("points", "queries")}
    return changes | with_an_empty_cloud(arguments, "lengths")


def _reference(points: Tensor, queries: Tensor, k: int, **lengths: Tensor) -> tuple[Tensor, Tensor]:
    """`reference.knn`, whose distances are detached, with their gradient."""
    distances, indices = reference.knn(points, queries, k, **lengths)
    points, queries = map(widened, promoted(points, queries))
    offsets = reference.group_points(points.mT, indices) - queries.mT[..., None]
    smooth = distances.isfinite() & (distances > 0)
    norms = torch.where(smooth.unsqueeze(-3), offsets, 1).norm(dim=-3)
    return distances + (norms - norms.detach()).to(distances.dtype), indices


_BATCHED = Record(
    name="knn",
    function=knn,
    reference=_reference,
    inputs=_inputs,
    large={"points": 5000, "queries": 700},
    edge_cases=_edge_cases,
    differentiable=("points", "queries"),
    geometry=("points", "queries"),
    batch_is_optional=True,
    widened_by_autocast=("points", "queries"),
    tolerance=0,  # torch's square root may be a last bit off
    gradient_tolerance=4,
    with_output_size=lambda n: {"k": n},
    exports_to_onnx=True,
    fixed_in_onnx=("columns", "k"),
)

RECORDS = [
    _BATCHED,
    replace(
        _BATCHED,
        name="knn_stacked",
        inputs=_stacked_inputs,
        large={"points": 2000, "queries": 300, "columns": 12},  # which takes the other search
        batch_is_optional=False,
    ),
]
