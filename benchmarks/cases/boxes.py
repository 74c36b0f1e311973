"""Boxes against points, and against each other. All are proposals in one of PointRCNN's clouds."""

from functools import partial

from torch import Tensor

import voxops
from voxops import reference

from .. import workloads
from ..case import Case, Cases, size_of
from ..sensors import Sensors


def beside_the_reference(name: str, sensors: Sensors) -> Case:
    inputs = workloads.boxes(name, sensors)
    ours, peer = (partial(getattr(module, name), *inputs) for module in (voxops, reference))
    return Case(ours, peer, "voxops.reference", size_of(t for t in inputs if isinstance(t, Tensor)))


def cases(sensors: Sensors) -> Cases:
    names = "points_in_boxes", "points_in_boxes_mask", "box_iou_bev", "box_iou3d", "nms_bev"
    return {f"{name} proposals": partial(beside_the_reference, name, sensors) for name in names}
