import math
from functools import partial

import torch

import voxops
from voxops import reference

from ... import workloads
from ...case import Case, gradients, size_of
from ...entry import Entry
from ...gpu_cases import Gpu, NamedCases, both_ways
from ...jobs import Job, Variant
from ...sensors import Sensors

_WORKLOADS = "pointrcnn", "sweeps"


def _forward(name: str, sensors: Sensors) -> Case:
    points, features, boxes, samples = workloads.roipoint_pool(name, sensors)
    indices = torch.arange(points.shape[1]).float().expand(len(points), -1)[..., None]
    pooled, _ = voxops.roipoint_pool3d(points, indices, boxes, samples)
    distinct = sum(len(element[..., 3].unique()) for element in pooled)
    return Case(
        partial(voxops.roipoint_pool3d, points, features, boxes, samples),
        partial(reference.roipoint_pool3d, points, features, boxes, samples),
        "voxops.reference",
        size_of([points, boxes]) + distinct * features[0, 0].nbytes,
    )


def _backward(name: str, sensors: Sensors) -> Case:
    points, features, boxes, samples = workloads.roipoint_pool(name, sensors)
    inputs = points.requires_grad_(), features.requires_grad_()
    grad, ours = gradients(voxops.roipoint_pool3d(*inputs, boxes, samples)[0], *inputs)
    _, peer = gradients(reference.roipoint_pool3d(*inputs, boxes, samples)[0], *inputs)
    return Case(ours, peer, "voxops.reference", grad.nbytes)


def _job(v: Variant) -> Job:
    count, side = math.ceil(v.elements / 256), math.sqrt(v.elements)
    points = torch.rand(v.batch, v.elements, 3) * torch.tensor([side, side, 1])
    boxes = torch.rand(v.batch, count, 7) * torch.tensor([side, side, 0, 16, 16, 2, 6])
    return Job(
        lambda rows: voxops.roipoint_pool3d(points, rows, boxes, 64)[0],
        lambda rows: reference.roipoint_pool3d(points, rows, boxes, 64)[0],
        (torch.randn(v.batch, v.elements, v.channels, dtype=v.dtype),),
    )


def _on_gpu(gpu: Gpu) -> NamedCases:
    for name in _WORKLOADS:
        points, features, boxes, slots = workloads.roipoint_pool(name, gpu.sensors)
        inputs = gpu.batched(points, features, boxes)
        ours, peer = (partial(m.roipoint_pool3d, num_samples=slots) for m in (voxops, reference))
        yield from both_ways(f"roipoint_pool3d {name}", ours, peer, "reference", inputs, inputs[:2])


ENTRY = Entry(
    headline={
        **{f"roipoint_pool3d {name}": partial(_forward, name) for name in _WORKLOADS},
        **{f"roipoint_pool3d backward {name}": partial(_backward, name) for name in _WORKLOADS},
    },
    jobs={"roipoint_pool3d": _job},
    on_gpu=_on_gpu,
)
