import torchvision.ops

import voxops

from .. import workloads
from ..cases.sampling.deform_conv2d import padded
from ..comparison import Comparison, both_ways, of_functions
from ..sensors import Sensors


def _deform_conv2d(train: bool, _sensors: Sensors) -> Comparison:
    ours, theirs = padded(voxops.deform_conv2d), padded(torchvision.ops.deform_conv2d)
    return of_functions(ours, theirs, *workloads.deform_conv2d(), train=train)


COMPARISONS = both_ways("deform_conv2d", "resnet", _deform_conv2d)
