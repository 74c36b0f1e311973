"""`ingroup_inds_cuda`, with which DSVT numbers the voxels of each window."""

from torch import Tensor

from ..._checks import INDEX_TYPES, Check
from .buffers import write
from .runs import places_in_groups


def forward(groups: Tensor, out: Tensor, /) -> None:
    """Numbers each group's members from 0, in order. The original's order is any."""
    check = Check("ingroup_inds_cuda.forward")
    check.tensors(groups=groups, out=out)
    check.dtype("groups", groups, INDEX_TYPES)
    if groups.ndim != 1:
        check.bad_shape("groups", groups, "(N,)")
    write(check, out=(out, places_in_groups(groups)))


FUNCTIONS = (forward,)
