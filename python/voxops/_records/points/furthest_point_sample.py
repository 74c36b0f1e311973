import torch

from ... import reference
from ...ops.points.furthest_point_sample import furthest_point_sample, sample_by_distances
from ...reference.points.furthest_point_sample import _sample_by_distances
from ..inputs import random_lengths, random_points, with_non_finite, with_ties
from ..record import Record
from ..sample import Arguments


def _inputs(batch: int = 2, points: int = 50, samples: int = 8) -> Arguments:
    return {"points": random_points(batch, points), "num_samples": samples}


def _stacked_inputs(batch: int = 3, points: int = 20, samples: int = 8) -> Arguments:
    lengths = random_lengths(batch, points)
    return {"points": random_points(int(lengths.sum())), "num_samples": samples, "lengths": lengths}


def _edge_cases(arguments: Arguments) -> Arguments:
    return {"points": with_non_finite(with_ties(arguments["points"]))}


def _matrix_inputs(batch: int = 2, points: int = 20, samples: int = 8) -> Arguments:
    return {"distances": torch.rand(batch, points, points), "num_samples": samples}


RECORDS = [
    Record(
        name="furthest_point_sample",
        function=furthest_point_sample,
        reference=reference.furthest_point_sample,
        inputs=_inputs,
        large={"points": 20_000, "samples": 60},
        edge_cases=_edge_cases,
        geometry=("points",),
        must_not_be_empty=("points",),
        batch_is_optional=True,
        with_output_size=lambda n: {"num_samples": n},
    ),
    Record(
        name="furthest_point_sample_stacked",
        function=furthest_point_sample,
        reference=reference.furthest_point_sample,
        inputs=_stacked_inputs,
        large={"points": 10_000, "samples": 60},
        edge_cases=_edge_cases,
        geometry=("points",),
        must_not_be_empty=("points",),
        with_output_size=lambda n: {"num_samples": n},
    ),
    Record(
        name="furthest_point_sample_by_distances",
        function=sample_by_distances,
        reference=_sample_by_distances,
        inputs=_matrix_inputs,
        large={"points": 600, "samples": 60},
        edge_cases=lambda arguments: {"distances": with_ties(arguments["distances"])},
        must_not_be_empty=("points",),
        batch_is_optional=True,
        with_output_size=lambda n: {"num_samples": n},
    ),
]
