from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch.nn.functional as F
from torch import Tensor

import voxops

from ... import workloads
from ...case import Case, beside_peer, training_step
from ...entry import Entry
from ...gpu_cases import NO_TARGET, Gpu, Pair, both_ways
from ...sensors import Sensors


def padded(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda input, offset, weight, mask: function(input, offset, weight, padding=1, mask=mask)


_OURS, _REFERENCE = padded(voxops.deform_conv2d), padded(voxops.reference.deform_conv2d)


def _headline(train: bool, _sensors: Sensors) -> Case:
    """Timed beside an ordinary convolution, which does the same products and samples nothing."""
    input, _, weight, _ = inputs = workloads.deform_conv2d()
    case = beside_peer(_OURS, _REFERENCE, "F.conv2d", *inputs, train=train)
    ordinary = (training_step if train else partial)(partial(F.conv2d, padding=1), input, weight)
    return replace(case, peer=ordinary, exact=case.peer)


def _on_gpu(gpu: Gpu) -> Pair:
    input, offset, weight, mask = workloads.deform_conv2d()
    input, offset, mask = gpu.batched(input, offset, mask)
    inputs = [input, offset, weight.to(gpu.device), mask]
    return Pair(_OURS, _REFERENCE, "reference", inputs, inputs)


ENTRY = Entry(
    headline={
        "deform_conv2d resnet": partial(_headline, False),
        "deform_conv2d with backward resnet": partial(_headline, True),
    },
    on_gpu=both_ways("deform_conv2d", _on_gpu, NO_TARGET),
)
