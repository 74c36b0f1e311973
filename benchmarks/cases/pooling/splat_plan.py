from ... import workloads
from ...case import Case, beside_reference
from ...clouds import Streets
from ...entry import Entry
from ...sensors import Sensors


def _headline(sensors: Sensors) -> Case:
    return beside_reference("splat_plan", *workloads.lift_splat(sensors)[2:])


def _on_streets(streets: Streets) -> tuple[object, ...]:
    coords, grid_size = workloads.lift_splat(streets.sensors)[2:]
    return coords.repeat(1, streets.copies, 1, 1, 1, 1), grid_size


ENTRY = Entry(headline={"splat_plan bevdepth": _headline}, on_streets={"splat_plan": _on_streets})
