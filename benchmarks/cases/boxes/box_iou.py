import math
from functools import partial

from ... import workloads
from ...case import Case, beside_reference
from ...clouds import Streets
from ...entry import Entry
from ...gpu_cases import Gpu, NamedCases
from ...sensors import Sensors

_NAMES = "box_iou_bev", "box_iou3d"


def _headline(name: str, sensors: Sensors) -> Case:
    return beside_reference(name, *workloads.boxes(name, sensors))


def _on_streets(streets: Streets) -> tuple[object, ...]:
    boxes = streets.boxes[: round(1000 * math.sqrt(streets.copies))]  # pairs grow with the copies
    return boxes, boxes


def _on_gpu(gpu: Gpu) -> NamedCases:
    return gpu.beside_reference("box_iou_bev", *workloads.boxes("box_iou_bev", gpu.sensors))


ENTRY = Entry(
    headline={f"{name} proposals": partial(_headline, name) for name in _NAMES},
    on_cloud=dict.fromkeys(_NAMES, lambda c: (c.boxes[0], c.boxes[0])),
    on_streets=dict.fromkeys(_NAMES, _on_streets),
    on_gpu=_on_gpu,
)
