from ... import reference
from ...ops.points.ball_query import ball_query
from ..inputs import random_points, with_non_finite, with_ties
from ..record import Record
from ..sample import Arguments


def _inputs(batch: int = 2, points: int = 50, centers: int = 7, samples: int = 4) -> Arguments:
    return {
        "points": random_points(batch, points),
        "centers": random_points(batch, centers),
        "radius": 1.5,
        "num_samples": samples,
    }


RECORDS = [
    Record(
        name="ball_query",
        function=ball_query,
        reference=reference.ball_query,
        inputs=_inputs,
        large={"points": 20_000, "centers": 300, "samples": 40},
        variants=[{"min_radius": 1.0}],
        edge_cases=lambda arguments: {
            name: with_non_finite(with_ties(arguments[name])) for name in ("points", "centers")
        },
        geometry=("points", "centers"),
        batch_is_optional=True,
        with_output_size=lambda n: {"num_samples": n},
    )
]
