from dataclasses import replace

from ... import reference
from ...ops.points.ball_query import ball_query
from ..inputs import random_lengths, random_points, with_an_empty_cloud, with_non_finite, with_ties
from ..record import Record
from ..sample import Arguments


def _inputs(batch: int = 2, points: int = 50, centers: int = 7, samples: int = 4) -> Arguments:
    return {
        "points": random_points(batch, points),
        "centers": random_points(batch, centers),
        "radius": 1.5,
        "num_samples": samples,
    }


def _stacked_inputs(
    batch: int = 3, points: int = 50, centers: int = 7, samples: int = 4
) -> Arguments:
    lengths, center_lengths = random_lengths(batch, points), random_lengths(batch, centers)
    return {
        "points": random_points(int(lengths.sum())),
        "centers": random_points(int(center_lengths.sum())),
        "radius": 1.5,
        "num_samples": samples,
        "lengths": lengths,
        "center_lengths": center_lengths,
    }


def _edge_cases(arguments: Arguments) -> Arguments:
    changes = {name: with_non_finite(with_ties(arguments[name])) for name in ("points", "centers")}
    return changes | with_an_empty_cloud(arguments, "lengths")


_BATCHED = Record(
    name="ball_query",
    function=ball_query,
    reference=reference.ball_query,
    inputs=_inputs,
    large={"points": 20_000, "centers": 300, "samples": 40},
    variants=[{"min_radius": 1.0}],
    edge_cases=_edge_cases,
    geometry=("points", "centers"),
    batch_is_optional=True,
    with_output_size=lambda n: {"num_samples": n},
)

RECORDS = [
    _BATCHED,
    replace(_BATCHED, name="ball_query_stacked", inputs=_stacked_inputs, batch_is_optional=False),
]
