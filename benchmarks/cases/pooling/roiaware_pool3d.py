import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

import voxops
from voxops import reference

from ... import workloads
from ...case import Case, beside_peer
from ...entry import Entry
from ...gpu_cases import POINTS_AND_BOXES, Gpu, Pair, both_ways
from ...jobs import Job, Variant
from ...sensors import Sensors


def _both(points: Tensor, boxes: Tensor, size: int, reduce: str) -> list[Callable[..., Tensor]]:
    options = {"boxes": boxes, "output_size": size, "reduce": reduce}
    return [partial(library.roiaware_pool3d, points, **options) for library in (voxops, reference)]


def _scene(sensors: Sensors) -> tuple[Tensor, Tensor, Tensor]:
    """One cloud, with Part-A2's 16 channels."""
    points, features, boxes, _ = workloads.roipoint_pool("pointrcnn", sensors)
    return points[0], features[0, :, :16].contiguous(), boxes[0]


def _headline(reduce: str, train: bool, sensors: Sensors) -> Case:
    points, features, boxes = _scene(sensors)
    ours, peer = _both(points, boxes, 14, reduce)
    return beside_peer(ours, peer, "voxops.reference", features, train=train)


def _job(v: Variant) -> Job:
    count = v.batch * v.elements
    side = math.sqrt(count)
    points = torch.rand(count, 3) * torch.tensor([side, side, 1])
    boxes = torch.rand(math.ceil(count / 256), 7) * torch.tensor([side, side, 0, 16, 16, 2, 6])
    ours, stock = _both(points, boxes, 4, "max")
    return Job(ours, stock, (torch.randn(count, v.channels, dtype=v.dtype),))


def _on_gpu(gpu: Gpu) -> Pair:
    points, features, boxes = (tensor.to(gpu.device) for tensor in _scene(gpu.sensors))
    ours, peer = _both(points, boxes, 14, "max")
    return Pair(ours, peer, "reference", [features], [features])


ENTRY = Entry(
    headline={
        "roiaware_pool3d max pointrcnn": partial(_headline, "max", False),
        "roiaware_pool3d mean pointrcnn": partial(_headline, "mean", False),
        "roiaware_pool3d with backward max pointrcnn": partial(_headline, "max", True),
    },
    jobs={"roiaware_pool3d": _job},
    on_gpu=both_ways("roiaware_pool3d", _on_gpu, POINTS_AND_BOXES),
)
