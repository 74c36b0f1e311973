import torch

from ... import workloads
from ...case import Case, beside_reference
from ...entry import Entry
from ...sensors import Sensors


def _headline(sensors: Sensors) -> Case:
    return beside_reference("nms_bev", *workloads.boxes("nms_bev", sensors))


ENTRY = Entry(
    headline={"nms_bev proposals": _headline},
    on_cloud={"nms_bev": lambda c: (c.boxes[0], torch.rand(c.boxes.shape[1]), 0.5)},
    on_streets={"nms_bev": lambda s: (s.boxes, torch.rand(len(s.boxes)), 0.8)},
    on_gpu=lambda gpu: gpu.beside_reference("nms_bev", *workloads.boxes("nms_bev", gpu.sensors)),
)
