import math
from functools import partial

import torch
from torch import Tensor

import voxops

from ... import workloads
from ...case import Case, beside_gather
from ...entry import Entry
from ...gpu_cases import NO_TARGET, POINTS_AND_BOXES, Gpu, Pair, both_ways
from ...jobs import Job, Variant
from ...sensors import Sensors
from ...stock import gather


def _blend(features: Tensor, indices: Tensor, weights: Tensor) -> Tensor:
    return (gather(features, indices) * weights[:, None]).sum(3)


def _headline(backward: bool, sensors: Sensors) -> Case:
    inputs = workloads.interpolation(sensors)
    return beside_gather(voxops.interpolate_points, _blend, *inputs, backward=backward)


def _job(v: Variant) -> Job:
    known = math.ceil(v.elements / 4)
    indices = torch.randint(known, (v.batch, v.elements, 3))
    return Job(
        lambda features, weights: voxops.interpolate_points(features, indices, weights),
        lambda features, weights: _blend(features, indices, weights),
        (v.features(known), torch.rand(indices.shape, dtype=v.dtype)),
    )


def _on_gpu(gpu: Gpu) -> Pair:
    """The reference takes one neighbour at a time, to save memory. This peer takes all at once."""
    inputs = gpu.batched(*workloads.interpolation(gpu.sensors))
    return Pair(voxops.interpolate_points, _blend, "gather", inputs, inputs[:1])


ENTRY = Entry(
    headline={
        "interpolate_points pointrcnn": partial(_headline, False),
        "interpolate_points backward pointrcnn": partial(_headline, True),
    },
    jobs={"interpolate_points": _job},
    on_gpu=both_ways("interpolate_points", _on_gpu, POINTS_AND_BOXES, repeatable=NO_TARGET),
)
