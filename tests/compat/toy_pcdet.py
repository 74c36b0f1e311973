"""A checkout of OpenPCDet with nothing in it but its folders, and its two uses of numba.cuda."""

import contextlib
import sys
from importlib import import_module

import torch

from voxops.compat import install

EXTENSIONS = {
    "bev_pool": "pcdet.ops.bev_pool.bev_pool_ext",
    "ingroup": "pcdet.ops.ingroup_inds.ingroup_inds_cuda",
    "iou": "pcdet.ops.iou3d_nms.iou3d_nms_cuda",
    "batch": "pcdet.ops.pointnet2.pointnet2_batch.pointnet2_batch_cuda",
    "stack": "pcdet.ops.pointnet2.pointnet2_stack.pointnet2_stack_cuda",
    "roiaware": "pcdet.ops.roiaware_pool3d.roiaware_pool3d_cuda",
    "roipoint": "pcdet.ops.roipoint_pool3d.roipoint_pool3d_cuda",
}
ROTATED_IOUS = [
    "pcdet.datasets.kitti.kitti_object_eval_python.rotate_iou",
    "pcdet.datasets.once.once_eval.iou_utils",
]


def file_of(folder, module):
    return folder.joinpath(*module.split(".")).with_suffix(".py")


@contextlib.contextmanager
def on_path(folder):
    for module in (*EXTENSIONS.values(), *ROTATED_IOUS):
        file_of(folder, module).parent.mkdir(parents=True, exist_ok=True)
    for module in ROTATED_IOUS:
        file_of(folder, module).write_text("IS_ORIGINAL = True")
    file_of(folder, "pcdet.__init__").write_text("from .version import __version__")
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        for name in [name for name in sys.modules if name.partition(".")[0] == "pcdet"]:
            del sys.modules[name]


def extension(tmp_path_factory, key):
    with on_path(tmp_path_factory.mktemp("checkout")), install():
        return import_module(EXTENSIONS[key])


def dirty(*shape, dtype=torch.float32):
    """For a buffer that OpenPCDet does not clear."""
    return torch.full(shape, 77, dtype=dtype)


def dirty_ints(*shape):
    return dirty(*shape, dtype=torch.int32)


def zero_ints(*shape):
    return torch.zeros(shape, dtype=torch.int32)


def lattice(*shape, steps=16):
    """Points in the unit cube whose distances are exact, so that many tie or lie on a boundary."""
    return torch.randint(steps, (*shape, 3)) / steps


def samples_of(counts):
    """For each row of a stack, its sample's number."""
    return torch.arange(len(counts)).repeat_interleave(counts.long())
