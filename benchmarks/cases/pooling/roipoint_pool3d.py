import math
from functools import partial

import torch
from torch import Tensor

import voxops
from voxops import reference

from ... import workloads
from ...case import Case, gradients, size_of
from ...entry import Entry
from ...gpu_cases import NEAR_A_COPY, Gpu, Pair, both_ways
from ...jobs import Job, Variant
from ...sensors import Sensors

_WORKLOADS = "pointrcnn", "sweeps"


def _unavoidable_bytes(points: Tensor, features: Tensor, boxes: Tensor, samples: int) -> int:
    """Only the pooled points' features must be read."""
    indices = torch.arange(points.shape[1]).to(points).expand(len(points), -1)[..., None]
    pooled, _ = voxops.roipoint_pool3d(points, indices, boxes, samples)
    distinct = sum(len(element[..., 3].unique()) for element in pooled)
    return size_of([points, boxes]) + distinct * features[0, 0].nbytes


def _forward(name: str, sensors: Sensors) -> Case:
    points, features, boxes, samples = workloads.roipoint_pool(name, sensors)
    return Case(
        partial(voxops.roipoint_pool3d, points, features, boxes, samples),
        partial(reference.roipoint_pool3d, points, features, boxes, samples),
        "voxops.reference",
        _unavoidable_bytes(points, features, boxes, samples),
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


def _on_gpu(name: str, gpu: Gpu) -> Pair:
    points, features, boxes, slots = workloads.roipoint_pool(name, gpu.sensors)
    points, features, boxes = inputs = gpu.batched(points, features, boxes)
    ours, peer = (partial(m.roipoint_pool3d, num_samples=slots) for m in (voxops, reference))
    pooled, counts = ours(*inputs)
    of_full_boxes = int(counts.count_nonzero()) * pooled[0, 0].nbytes
    read = _unavoidable_bytes(points, features, boxes, slots)
    return Pair(ours, peer, "reference", inputs, inputs[:2], read, of_full_boxes)


ENTRY = Entry(
    headline={
        **{f"roipoint_pool3d {name}": partial(_forward, name) for name in _WORKLOADS},
        **{f"roipoint_pool3d backward {name}": partial(_backward, name) for name in _WORKLOADS},
    },
    jobs={"roipoint_pool3d": _job},
    on_gpu={
        label: case
        for name in _WORKLOADS
        for label, case in both_ways(
            f"roipoint_pool3d {name}", partial(_on_gpu, name), NEAR_A_COPY
        ).items()
    },
)
