import math
from functools import partial

import torch

import voxops
from voxops import reference

from ... import workloads
from ...case import Case, beside_gather
from ...entry import Entry
from ...gpu_cases import NO_TARGET, POINTS_AND_BOXES, Gpu, Pair, both_ways
from ...jobs import Job, Variant
from ...sensors import Sensors
from ...stock import gather


def _headline(backward: bool, sensors: Sensors) -> Case:
    inputs = workloads.grouping(sensors)
    return beside_gather(voxops.group_points, gather, *inputs, backward=backward)


def _job(v: Variant) -> Job:
    indices = torch.randint(v.elements, (v.batch, math.ceil(v.elements / 8), 16))
    ours, stock = (partial(function, indices=indices) for function in (voxops.group_points, gather))
    return Job(ours, stock, (v.features(v.elements),))


def _on_gpu(gpu: Gpu) -> Pair:
    inputs = gpu.batched(*workloads.grouping(gpu.sensors))
    return Pair(voxops.group_points, reference.group_points, "reference", inputs, inputs[:1])


ENTRY = Entry(
    headline={
        "group_points pointrcnn": partial(_headline, False),
        "group_points backward pointrcnn": partial(_headline, True),
    },
    jobs={"group_points": _job},
    on_gpu=both_ways("group_points", _on_gpu, POINTS_AND_BOXES, repeatable=NO_TARGET),
)
