import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

import voxops

from ... import gpu_cases, workloads
from ...case import Case, Contrast, beside_reference
from ...entry import Entry
from ...sensors import Sensors

_COUNT = 100_000


def _headline(sensors: Sensors) -> Case:
    return beside_reference("nms_bev", *workloads.boxes("nms_bev", sensors))


def _cars(side: float) -> Tensor:
    """Over a square of that many metres."""
    lowest, spread = torch.tensor([[0, 0, 3.9, 1.6, -math.pi], [side, side, 1.5, 0.6, 2 * math.pi]])
    return torch.addcmul(lowest, spread, torch.rand(_COUNT, 5))


def _a_few_wide(sizes: Tensor) -> Tensor:
    return sizes.masked_fill(torch.rand(_COUNT, 1) < 0.01, 500)


def _four_powers_of_ten(sizes: Tensor) -> Tensor:
    return sizes * torch.pow(10, 4 * torch.rand(_COUNT, 1) - 2)


def _each_side_apart(sizes: Tensor) -> Tensor:
    return sizes * torch.pow(10, 4 * torch.rand(_COUNT, 2) - 2)


def _resized(resize: Callable[[Tensor], Tensor], _: Sensors) -> Contrast:
    cars, nms = _cars(1000), partial(voxops.nms_bev, scores=torch.rand(_COUNT), iou_threshold=0.5)
    resized = torch.cat([cars[:, :2], resize(cars[:, 2:4]), cars[:, 4:]], 1)
    return Contrast(partial(nms, resized), partial(nms, cars), "cars alone")


def _many_labels(_: Sensors) -> Contrast:
    boxes, scores, labels = _cars(1), torch.rand(_COUNT), torch.randint(1000, (_COUNT,))

    def one_by_one() -> list[Tensor]:
        groups = labels.argsort().split(labels.bincount().tolist())
        return [rows[voxops.nms_bev(boxes[rows], scores[rows], 0.5)] for rows in groups]

    at_once = partial(voxops.nms_bev, boxes, scores, 0.5, labels=labels)
    return Contrast(at_once, one_by_one, "a call for each label")


def _threshold_of_one(_: Sensors) -> Contrast:
    scores = torch.rand(_COUNT)
    sort = partial(scores.argsort, descending=True, stable=True)
    return Contrast(partial(voxops.nms_bev, _cars(1), scores, 1), sort, "a sort of the scores")


ENTRY = Entry(
    headline={"nms_bev proposals": _headline},
    on_cloud={"nms_bev": lambda c: (c.boxes[0], torch.rand(c.boxes.shape[1]), 0.5)},
    on_streets={"nms_bev": lambda s: (s.boxes, torch.rand(len(s.boxes)), 0.8)},
    awkward={
        "nms_bev a few wide boxes": partial(_resized, _a_few_wide),
        "nms_bev all sizes": partial(_resized, _four_powers_of_ten),
        "nms_bev all shapes": partial(_resized, _each_side_apart),
        "nms_bev many labels": _many_labels,
        "nms_bev threshold of 1": _threshold_of_one,
    },
    on_gpu=gpu_cases.beside_reference(
        "nms_bev", lambda gpu: workloads.boxes("nms_bev", gpu.sensors)
    ),
)
