"""Other libraries' names, argument orders and conventions, on voxops' kernels."""

from collections.abc import Callable
from contextlib import ExitStack

from .._switch import Handle, Switch
from . import _deformable_detr, _maptr, mx_driving, sparse4d, sparsebev, spconv, torch_scatter
from ._common import aliases as _aliases
from ._common import extensions as _extensions
from ._mmcv import patching as _mmcv_patching
from ._mmdet3d import patching as _mmdet3d_patching
from ._pcdet import patching as _pcdet_patching
from ._transformers import patching as _transformers_patching

__all__ = ["install", "mx_driving", "sparse4d", "sparsebev", "spconv", "torch_scatter"]

# PyTorch Geometric has scatters of its own, and if it finds torch_scatter, it expects all of it.
_OPTIONAL_SCATTER = {"torch_geometric.typing": lambda: True}


def install() -> Handle:
    """Makes other libraries' 3D, sparse and deformable operators use voxops.

    `import mx_driving` gives `voxops.compat.mx_driving`, unless DrivingSDK is installed, and so
    for `spconv` and `torch_scatter`. MMDetection3D does not see that `spconv` if mmcv is compiled.

    `mmcv.ops` is changed now, or whenever it is imported. It needs no compiled part. If it has one,
    that keeps the other operators, and the devices other than the CPU that it was built for.

    A checkout of OpenPCDet gets whichever extensions it has not compiled, and its version file.

    transformers' models are changed likewise, including those that are already built. The
    extensions of Deformable DETR, MapTR and MMDetection3D's BEVFusion can be imported even if they
    are not installed, and MMDetection3D's KITTI evaluation needs no GPU.

    Returns:
        A handle whose `remove()` undoes this. It is also a context manager.
    """
    return _switch.hold()


def _enable() -> Callable[[], None]:
    undo = ExitStack()
    try:
        undo.callback(_aliases.stand_in("mx_driving", mx_driving))
        undo.callback(_aliases.stand_in("spconv", spconv, _mmcv_patching.PREFERRED_TO_SPCONV))
        undo.callback(_aliases.stand_in("torch_scatter", torch_scatter, _OPTIONAL_SCATTER))
        _mmcv_patching.patch(undo)
        _mmdet3d_patching.patch(undo)
        _pcdet_patching.patch(undo)
        _transformers_patching.patch(undo)
        for extension in (_deformable_detr, _maptr):
            _extensions.supply(undo, extension.NAME, extension.FUNCTIONS)
    except BaseException:
        undo.close()
        raise
    return undo.close


_switch = Switch(_enable)
