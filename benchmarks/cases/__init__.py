"""What is timed. Each function of these modules builds one case, and their `cases` name them."""

from ..case import Cases
from ..sensors import Sensors
from . import bev, boxes, points, rois, volumes


def all_cases(sensors: Sensors) -> Cases:
    families = volumes, bev, rois, points, boxes
    return {name: make for family in families for name, make in family.cases(sensors).items()}
