"""DrivingSDK's patcher, through which its models make their own changes to other libraries."""

from ..._common.aliases import missing_attribute
from ._built_in import (
    DDP,
    BatchMatmul,
    DeformConv,
    ModulatedDeformConv,
    MultiScaleDeformableAttention,
    NumpyCompat,
    NuScenesDataset,
    NuScenesMetric,
    OptimizerHooks,
    OptimizerWrapper,
    PseudoSampler,
    ResNetAddRelu,
    ResNetFP16,
    ResNetMaxPool,
    SparseConv3D,
    Stream,
    TensorIndex,
    TorchScatter,
    Voxelization,
)
from ._built_in import AsFunction as _AsFunction
from ._versions import patch_mmcv_version
from .patch import AtomicPatch, Patch
from .patcher import Patcher, PatcherBuilder

__all__ = [
    "DDP",
    "MSDA",
    "AtomicPatch",
    "BatchMatmul",
    "DeformConv",
    "ModulatedDeformConv",
    "MultiScaleDeformableAttention",
    "NuScenes",
    "NuScenesDataset",
    "NuScenesMetric",
    "NumpyCompat",
    "OptimizerHooks",
    "OptimizerWrapper",
    "Patch",
    "Patcher",
    "PatcherBuilder",
    "PseudoSampler",
    "ResNetAddRelu",
    "ResNetFP16",
    "ResNetMaxPool",
    "SparseConv3D",
    "Stream",
    "TensorIndex",
    "TorchScatter",
    "Voxelization",
    "batch_matmul",
    "dc",
    "ddp",
    "default_patcher",
    "default_patcher_builder",
    "ensure_mmcv_version",
    "index",
    "mdc",
    "msda",
    "numpy_type",
    "nuscenes_dataset",
    "nuscenes_metric",
    "optimizer_hooks",
    "optimizer_wrapper",
    "patch_mmcv_version",
    "pseudo_sampler",
    "resnet_add_relu",
    "resnet_fp16",
    "resnet_maxpool",
    "scatter",
    "spconv3d",
    "stream",
]

__getattr__ = missing_attribute("mx_driving.patcher")

MSDA, NuScenes = MultiScaleDeformableAttention, NuScenesDataset
ensure_mmcv_version = patch_mmcv_version

batch_matmul = _AsFunction("batch_matmul", BatchMatmul)
dc = _AsFunction("dc", DeformConv)
ddp = _AsFunction("ddp", DDP)
index = _AsFunction("index", TensorIndex)
mdc = _AsFunction("mdc", ModulatedDeformConv)
msda = _AsFunction("msda", MultiScaleDeformableAttention)
numpy_type = _AsFunction("numpy_type", NumpyCompat)
nuscenes_dataset = _AsFunction("nuscenes_dataset", NuScenesDataset)
nuscenes_metric = _AsFunction("nuscenes_metric", NuScenesMetric)
optimizer_hooks = _AsFunction("optimizer_hooks", OptimizerHooks)
optimizer_wrapper = _AsFunction("optimizer_wrapper", OptimizerWrapper)
pseudo_sampler = _AsFunction("pseudo_sampler", PseudoSampler)
resnet_add_relu = _AsFunction("resnet_add_relu", ResNetAddRelu)
resnet_fp16 = _AsFunction("resnet_fp16", ResNetFP16)
resnet_maxpool = _AsFunction("resnet_maxpool", ResNetMaxPool)
scatter = _AsFunction("scatter", TorchScatter)
spconv3d = _AsFunction("spconv3d", SparseConv3D)
stream = _AsFunction("stream", Stream)

# In this order, as a model's own patches to these modules run in it too.
_DEFAULTS = {
    "mmcv": (msda, dc, mdc, spconv3d, stream, ddp),
    "mmdet": (resnet_add_relu, resnet_maxpool),
    "numpy": (numpy_type,),
    "mmdet3d": (nuscenes_dataset, nuscenes_metric),
    "torch": (index, batch_matmul),
}

default_patcher, default_patcher_builder = Patcher(), PatcherBuilder()
for _module, _functions in _DEFAULTS.items():
    default_patcher.add(*(function.patch for function in _functions))
    default_patcher_builder.add_module_patch(_module, *map(Patch, _functions))
