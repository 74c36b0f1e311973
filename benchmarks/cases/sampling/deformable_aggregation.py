from collections.abc import Callable, Sequence
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

import voxops

from ... import workloads
from ...case import Case, beside_peer
from ...entry import Entry
from ...gpu_cases import NO_TARGET, Gpu, Pair, both_ways
from ...sensors import Sensors
from ...stock import as_images

_Shapes = Sequence[tuple[int, int]]


def _ours(shapes: _Shapes, cameras: int, device: str) -> Callable[..., Tensor]:
    table = torch.tensor(shapes, device=device).repeat(cameras, 1, 1)
    areas = table.prod(2)
    starts = areas.flatten().cumsum(0).view_as(areas) - areas
    return lambda features, *samples: voxops.deformable_aggregation(
        features, table, starts, *samples
    )


def _by_grid_sample(
    shapes: _Shapes, features: Tensor, locations: Tensor, weights: Tensor
) -> Tensor:
    """What Sparse4D does without its kernel, but with that kernel's rule at the image's edge."""
    batches, anchors, points, cameras, _, groups = weights.shape
    grid = (2 * locations - 1).permute(0, 3, 1, 2, 4).flatten(0, 1)
    images = as_images(features.view(batches * cameras, -1, features.shape[2]), shapes)
    samples = torch.stack([F.grid_sample(image, grid, align_corners=False) for image in images], 1)
    inside = ((locations > 0) & (locations < 1)).all(4)
    scales = (weights * inside[..., None, None]).permute(0, 3, 4, 5, 1, 2)[:, :, :, :, None]
    terms = samples.view(batches, cameras, len(shapes), groups, -1, anchors, points) * scales
    return terms.sum((1, 2, 6)).flatten(1, 2).mT.contiguous()


def _headline(train: bool, sensors: Sensors) -> Case:
    shapes, inputs = workloads.deformable_aggregation(sensors)
    ours = _ours(shapes, len(sensors.cameras), "cpu")
    return beside_peer(
        ours, partial(_by_grid_sample, shapes), "F.grid_sample", *inputs, train=train
    )


def _on_gpu(gpu: Gpu) -> Pair:
    shapes, inputs = workloads.deformable_aggregation(gpu.sensors)
    ours, placed = _ours(shapes, len(gpu.sensors.cameras), gpu.device), gpu.batched(*inputs)
    return Pair(ours, partial(_by_grid_sample, shapes), "F.grid_sample", placed, placed)


ENTRY = Entry(
    headline={
        "deformable_aggregation sparse4d": partial(_headline, False),
        "deformable_aggregation with backward sparse4d": partial(_headline, True),
    },
    on_gpu=both_ways("deformable_aggregation", _on_gpu, NO_TARGET),
)
