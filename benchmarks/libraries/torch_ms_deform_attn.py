from functools import partial

import torch
from torch import Tensor
from torch_ms_deform_attn import ms_deform_attn

import voxops

from .. import workloads
from ..cases.sampling.deformable_attention import WORKLOADS
from ..comparison import Comparison, both_ways, of_functions
from ..sensors import Sensors


def _attention(name: str, train: bool, sensors: Sensors) -> Comparison:
    shapes, inputs = workloads.deformable_attention(name, sensors)
    table = torch.tensor(shapes)
    starts = table.prod(1).cumsum(0) - table.prod(1)

    def ours(value: Tensor, *samples: Tensor) -> Tensor:
        return voxops.deformable_attention(value, shapes, *samples)

    def theirs(value: Tensor, *samples: Tensor) -> Tensor:
        output: Tensor = ms_deform_attn(value, table, starts, *samples)
        return output

    return of_functions(ours, theirs, *inputs, train=train)


COMPARISONS = {
    label: make
    for name in WORKLOADS
    for label, make in both_ways("deformable_attention", name, partial(_attention, name)).items()
}
