"""What an operator gives each suite to time."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from .case import Case, Contrast
from .clouds import Cloud, Streets
from .gpu_cases import GpuCase
from .jobs import Job, Variant
from .sensors import Sensors


@dataclass(frozen=True, kw_only=True)
class Entry:
    """Only `headline` is required.

    Attributes:
        headline: By name, which is the operator's and then the workload's: what builds the case.
        jobs: By operator, for one with channels. The sweep, scaling and rivals suites use them.
        variants: By operator: the settings of its job that only it has, by their label.
        on_cloud: By operator, for one without channels: its arguments in the sweep.
        on_streets: The same, in the scaling suite.
        awkward: As `headline`, for the awkward suite.
        on_gpu: By name: the cases of `./dev gpu`, with their targets.
    """

    headline: Mapping[str, Callable[[Sensors], Case]]
    jobs: Mapping[str, Callable[[Variant], Job]] = field(default_factory=dict)
    variants: Mapping[str, dict[str, Variant]] = field(default_factory=dict)
    on_cloud: Mapping[str, Callable[[Cloud], tuple[object, ...]]] = field(default_factory=dict)
    on_streets: Mapping[str, Callable[[Streets], tuple[object, ...]]] = field(default_factory=dict)
    awkward: Mapping[str, Callable[[Sensors], Contrast]] = field(default_factory=dict)
    on_gpu: Mapping[str, GpuCase] = field(default_factory=dict)
