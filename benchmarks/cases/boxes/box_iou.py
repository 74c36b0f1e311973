import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

import voxops
from voxops import reference

from ... import gpu_cases, workloads
from ...case import Case, beside_reference, size_of
from ...clouds import Streets
from ...entry import Entry
from ...gpu_cases import Gpu
from ...sensors import Sensors

_NAMES = "box_iou_bev", "box_iou3d"


def _headline(name: str, sensors: Sensors) -> Case:
    return beside_reference(name, *workloads.boxes(name, sensors))


def _loss(sensors: Sensors) -> Case:
    """Forward and backward, of predictions near their targets."""
    targets = workloads.boxes("nms_bev", sensors)[0]
    noise = torch.randn(targets.shape, generator=torch.Generator().manual_seed(0))
    predictions = (targets + 0.2 * noise).requires_grad_()

    def step(iou: Callable[..., Tensor]) -> tuple[Tensor, ...]:
        loss = 1 - iou(predictions, targets, aligned=True, differentiable=True)
        return tuple(torch.autograd.grad(loss.sum(), predictions))

    ours, peer = (partial(step, module.box_iou3d) for module in (voxops, reference))
    return Case(ours, peer, "voxops.reference", size_of([predictions, targets]))


def _on_streets(streets: Streets) -> tuple[object, ...]:
    boxes = streets.boxes[: round(1000 * math.sqrt(streets.copies))]  # pairs grow with the copies
    return boxes, boxes


def _on_gpu(gpu: Gpu) -> tuple[object, ...]:
    a, b = workloads.boxes("box_iou_bev", gpu.sensors)
    return a.repeat(gpu.batch, 1), b


ENTRY = Entry(
    headline={f"{name} proposals": partial(_headline, name) for name in _NAMES}
    | {"box_iou3d loss": _loss},
    on_cloud=dict.fromkeys(_NAMES, lambda c: (c.boxes[0], c.boxes[0])),
    on_streets=dict.fromkeys(_NAMES, _on_streets),
    on_gpu=gpu_cases.beside_reference("box_iou_bev", _on_gpu),
)
