"""RoI point pooling."""

from functools import partial

import torch

import voxops
from voxops import reference

from .. import workloads
from ..case import Case, Cases, gradients, size_of
from ..sensors import Sensors


def roipoint_pool(name: str, sensors: Sensors) -> Case:
    points, features, boxes, samples = workloads.roipoint_pool(name, sensors)
    numbers = torch.arange(points.shape[1]).float().expand(len(points), -1)[..., None]
    pooled, _ = voxops.roipoint_pool3d(points, numbers, boxes, samples)
    distinct = sum(len(element[..., 3].unique()) for element in pooled)
    return Case(
        partial(voxops.roipoint_pool3d, points, features, boxes, samples),
        partial(reference.roipoint_pool3d, points, features, boxes, samples),
        "voxops.reference",
        size_of([points, boxes]) + distinct * features[0, 0].nbytes,
    )


def roipoint_pool_backward(name: str, sensors: Sensors) -> Case:
    points, features, boxes, samples = workloads.roipoint_pool(name, sensors)
    inputs = points.requires_grad_(), features.requires_grad_()
    grad, ours = gradients(voxops.roipoint_pool3d(*inputs, boxes, samples)[0], *inputs)
    _, peer = gradients(reference.roipoint_pool3d(*inputs, boxes, samples)[0], *inputs)
    return Case(ours, peer, "voxops.reference", grad.nbytes)


def cases(sensors: Sensors) -> Cases:
    names = ("pointrcnn", "sweeps")
    return {
        **{f"roipoint_pool3d {n}": partial(roipoint_pool, n, sensors) for n in names},
        **{
            f"roipoint_pool3d backward {n}": partial(roipoint_pool_backward, n, sensors)
            for n in names
        },
    }
