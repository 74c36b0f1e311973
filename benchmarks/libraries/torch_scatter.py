from functools import partial

import torch_scatter

import voxops

from ..cases.voxels.scatter_reduce import points_in_pillars
from ..comparison import Comparison, both_ways, of_functions
from ..sensors import Sensors


def _scatter(reduce: str, train: bool, sensors: Sensors) -> Comparison:
    features, index = points_in_pillars(reduce, sensors)
    size = int(index.max()) + 1
    ours = partial(voxops.scatter_reduce, index=index, size=size, reduce=reduce)
    theirs = partial(torch_scatter.scatter, index=index, dim=0, dim_size=size, reduce=reduce)
    return of_functions(ours, theirs, features, train=train)


COMPARISONS = {
    **both_ways("scatter_reduce", "max pillars", partial(_scatter, "max")),
    **both_ways("scatter_reduce", "mean pillars", partial(_scatter, "mean")),
}
