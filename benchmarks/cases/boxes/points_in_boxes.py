from functools import partial

import voxops

from ... import gpu_cases, searches, workloads
from ...case import Case, beside_reference
from ...clouds import Cloud
from ...entry import Entry
from ...gpu_cases import Gpu
from ...sensors import Sensors

_NAMES = "points_in_boxes", "points_in_boxes_mask"


def _headline(name: str, sensors: Sensors) -> Case:
    return beside_reference(name, *workloads.boxes(name, sensors))


def _on_cloud(c: Cloud) -> tuple[object, ...]:
    return c.points, c.boxes


def _on_gpu(gpu: Gpu) -> tuple[object, ...]:
    return tuple(gpu.batched(*workloads.boxes("points_in_boxes", gpu.sensors)))


ENTRY = Entry(
    headline={f"{name} proposals": partial(_headline, name) for name in _NAMES},
    on_cloud=dict.fromkeys(_NAMES, _on_cloud),
    on_streets={
        "points_in_boxes": lambda s: (s.points, s.boxes[None, : 512 * s.copies]),
        "points_in_boxes_mask": lambda s: (s.points, s.boxes[None, :512]),
    },
    awkward={
        "points_in_boxes stacked": partial(
            searches.stacked, voxops.points_in_boxes, _on_cloud, ("lengths", "box_lengths")
        ),
    },
    on_gpu=gpu_cases.beside_reference("points_in_boxes", _on_gpu)
    | gpu_cases.beside_reference("points_in_boxes_mask", _on_gpu),
)
