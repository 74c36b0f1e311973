"""A package that is laid out like mmcv, so that the tests need not install it.

Its wrappers only pass their arguments to `mmcv._ext`, whose kernels only say whose they are.
"""

import contextlib
import importlib
import sys

FUNCTIONS = {
    "ball_query": ["ball_query"],
    "box_iou_rotated": ["box_iou_rotated"],
    "diff_iou_rotated": ["diff_iou_rotated_2d", "diff_iou_rotated_3d"],
    "furthest_point_sample": ["furthest_point_sample", "furthest_point_sample_with_dist"],
    "gather_points": ["gather_points"],
    "group_points": ["grouping_operation"],
    "iou3d": ["boxes_iou3d", "boxes_overlap_bev", "nms3d", "nms3d_normal"],
    "knn": ["knn"],
    "nms": ["batched_nms", "nms", "nms_rotated"],
    "points_in_boxes": ["points_in_boxes_all", "points_in_boxes_cpu", "points_in_boxes_part"],
    "roi_align": ["roi_align"],
    "three_interpolate": ["three_interpolate"],
    "three_nn": ["three_nn"],
    "voxelize": ["voxelization"],
}

WRAPPER = """
assert hasattr(ext_module, "{name}")

def {name}(*args, **kwargs):
    return ext_module.{name}(*args, **kwargs)
"""

LOAD = "import importlib\next_module = importlib.import_module('mmcv._ext')\n"

POOLING = """
class Function:
    @classmethod
    def apply(cls, *args):
        return ext_module.roipoint_pool3d_forward(*args)

class RoIPointPool3dFunction(Function):
    pass

def RoIPointPool3d(num_sampled_points):
    return lambda *tensors: RoIPointPool3dFunction.apply(*tensors, num_sampled_points)
"""

CONVOLUTION = """
import torch

class {layer}Function(torch.autograd.Function):
    @staticmethod
    def forward(ctx, *args):
        return ext_module.{module}_forward(*args)

{module}2d = {layer}Function.apply

def {layer}(*args):
    return {module}2d(*args)
"""

CONVOLUTIONS = {"deform_conv": "DeformConv2d", "modulated_deform_conv": "ModulatedDeformConv2d"}

ATTENTION = """
import torch

class MultiScaleDeformableAttnFunction(torch.autograd.Function):
    @staticmethod
    def forward(ctx, *args):
        return ext_module.ms_deform_attn_forward(*args[:5], im2col_step=args[5])

def multi_scale_deformable_attn_pytorch(*args):
    return "their fallback"

def MultiScaleDeformableAttention(*args):
    return multi_scale_deformable_attn_pytorch(*args)
"""

SPARSE_TENSOR = """
class SparseConvTensor:
    def __init__(self, features, indices, spatial_shape, batch_size, grid=None):
        self.features, self.indices, self.spatial_shape = features, indices, spatial_shape
        self.batch_size, self.grid, self.indice_dict = batch_size, grid, {}

    def find_indice_pair(self, key):
        return None if key is None else self.indice_dict.get(key)

    def dense(self, channels_first=True):
        return "theirs"
"""

SPARSE_CONVOLUTION = """
import torch

class SparseConvolution(torch.nn.Module):
    ndim, stride, padding, dilation, output_padding, indice_key = 3, [1] * 3, 0, 1, [0] * 3, None
    subm = transposed = inverse = False

    def __init__(self, in_channels, out_channels, kernel_size, **options):
        super().__init__()
        vars(self).update(options, in_channels=in_channels, out_channels=out_channels)
        self.kernel_size, self.conv1x1 = kernel_size, max(kernel_size) == 1
        self.weight = torch.nn.Parameter(torch.randn(*kernel_size, in_channels, out_channels))
        self.bias = torch.nn.Parameter(torch.randn(out_channels))

    def forward(self, input):
        return ext_module.indice_conv_forward(input)
"""

SPARSE_POOLING = """
import torch

class SparseMaxPool(torch.nn.Module):
    ndim, padding, dilation, subm = 3, 0, 1, False

    def __init__(self, kernel_size, stride):
        super().__init__()
        self.kernel_size, self.stride = kernel_size, stride

    def forward(self, input):
        return ext_module.indice_maxpool_forward(input)
"""

SCATTER = """
import torch

def dynamic_scatter(*args):
    return ext_module.dynamic_point_to_voxel_forward(*args)

class DynamicScatter(torch.nn.Module):
    def forward_single(self, points, coors):
        return dynamic_scatter(points, coors, "mean")

    def forward(self, points, coors):
        return "theirs"
"""

ROI_AWARE = """
import torch

class RoIAwarePool3dFunction(torch.autograd.Function):
    @staticmethod
    def forward(ctx, *args):
        return ext_module.roiaware_pool3d_forward(*args)

def RoIAwarePool3d(*options):
    return lambda *tensors: RoIAwarePool3dFunction.apply(*tensors, *options)
"""

# By module: its source, and what `mmcv.ops` takes from it.
VOXEL_MODULES = {
    "roiaware_pool3d": (ROI_AWARE, ["RoIAwarePool3d"]),
    "scatter_points": (SCATTER, ["DynamicScatter", "dynamic_scatter"]),
    "sparse_conv": (SPARSE_CONVOLUTION, ["SparseConvolution"]),
    "sparse_pool": (SPARSE_POOLING, ["SparseMaxPool"]),
    "sparse_structure": (SPARSE_TENSOR, ["SparseConvTensor"]),
}

# Like BEVFormer, it takes the fallback by name, and has its own Function over the kernels.
DETECTOR = """
import torch
from mmcv.ops import furthest_point_sample as sample, modulated_deform_conv2d
from mmcv.ops.multi_scale_deform_attn import multi_scale_deformable_attn_pytorch

class Attention(torch.autograd.Function):
    @staticmethod
    def forward(ctx, *tensors):
        ctx.save_for_backward(*tensors)
        return ext_module.ms_deform_attn_forward(*tensors, im2col_step=64)

    @staticmethod
    def backward(ctx, grad):
        tensors = ctx.saved_tensors
        grads = [torch.zeros_like(tensors[i]) for i in (0, 3, 4)]
        assert ext_module.ms_deform_attn_backward(*tensors, grad, *grads, im2col_step=64) is None
        return grads[0], None, None, *grads[1:]
"""

OTHER_KERNELS = [
    "deform_conv_forward",
    "dynamic_point_to_voxel_backward",
    "dynamic_point_to_voxel_forward",
    "dynamic_voxelize_forward",
    "hard_voxelize_forward",
    "indice_conv_forward",
    "indice_maxpool_forward",
    "modulated_deform_conv_forward",
    "ms_deform_attn_backward",
    "ms_deform_attn_forward",
    "roiaware_pool3d_forward",
    "roipoint_pool3d_forward",
]


def sources(cuda_version, without):
    modules = {module: names for module, names in FUNCTIONS.items() if module not in without}
    exports = {
        **modules,
        **{module: [layer, f"{module}2d"] for module, layer in CONVOLUTIONS.items()},
        **{module: names for module, (_, names) in VOXEL_MODULES.items()},
        "multi_scale_deform_attn": ["MultiScaleDeformableAttention"],
        "roipoint_pool3d": ["RoIPointPool3d"],
    }
    files = {
        "mmcv/__init__.py": "",
        "mmcv/ops/__init__.py": "".join(
            f"from .{module} import {', '.join(names)}\n" for module, names in exports.items()
        ),
        "mmcv/ops/roipoint_pool3d.py": LOAD + POOLING,
        "mmcv/ops/multi_scale_deform_attn.py": LOAD + ATTENTION,
        "toy_detector.py": LOAD + DETECTOR,
    }
    for module, (source, _) in VOXEL_MODULES.items():
        files[f"mmcv/ops/{module}.py"] = LOAD + source
    for module, layer in CONVOLUTIONS.items():
        files[f"mmcv/ops/{module}.py"] = LOAD + CONVOLUTION.format(module=module, layer=layer)
    for module, names in modules.items():
        files[f"mmcv/ops/{module}.py"] = LOAD + "".join(WRAPPER.format(name=n) for n in names)
    if cuda_version is not None:
        kernels = [*(name for names in modules.values() for name in names), *OTHER_KERNELS]
        files["mmcv/_ext.py"] = (
            f"get_compiling_cuda_version = lambda: {cuda_version!r}\n"
            + "".join(f"{name} = lambda *args, **kwargs: 'theirs'\n" for name in kernels)
        )
    return files


@contextlib.contextmanager
def on_path(folder, cuda_version=None, without=()):
    """With no `cuda_version` it has no `_ext`, like mmcv-lite. `toy_detector` is a user of it."""
    (folder / "mmcv" / "ops").mkdir(parents=True)
    for name, text in sources(cuda_version, without).items():
        (folder / name).write_text(text)
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        for name in list(sys.modules):
            if name.partition(".")[0] in ("mmcv", "toy_detector"):
                del sys.modules[name]
