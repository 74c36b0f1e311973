import math
from functools import partial

import torch
from torch import Tensor

import voxops
from voxops import reference

from ... import workloads
from ...case import Case, beside_gather
from ...entry import Entry
from ...gpu_cases import Gpu, NamedCases, both_ways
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


def _on_gpu(gpu: Gpu) -> NamedCases:
    inputs = gpu.batched(*workloads.interpolation(gpu.sensors))
    ours, peer = voxops.interpolate_points, reference.interpolate_points
    return both_ways("interpolate_points", ours, peer, "reference", inputs, inputs[:1])


ENTRY = Entry(
    headline={
        "interpolate_points pointrcnn": partial(_headline, False),
        "interpolate_points backward pointrcnn": partial(_headline, True),
    },
    jobs={"interpolate_points": _job},
    on_gpu=_on_gpu,
)
