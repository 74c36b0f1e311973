"""DrivingSDK's own patches. Those that only suit an Ascend chip change nothing here."""

import importlib
import math
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any, ClassVar

import torch

from ._steps import ModuleStep, Step
from .patch import Patch

_Options = dict[str, Any] | None


class BuiltIn(Patch):
    """`_changes` maps the name of a module to what is done to it."""

    _changes: ClassVar[dict[str, Callable[[Any], None]]] = {}

    @classmethod
    def patches(cls, options: _Options = None) -> Sequence[Step]:
        return [
            ModuleStep(cls.name, *change, may_be_absent=True) for change in cls._changes.items()
        ]


def _restore_aliases(numpy: ModuleType) -> None:
    for kind in (bool, int, float):
        vars(numpy).setdefault(kind.__name__, kind)


def _take_device_indices(functions: Any) -> None:
    get_stream = functions._get_stream
    functions._get_stream = lambda at: get_stream(
        torch.device("cuda", at) if type(at) is int else at
    )


def _forward_without_replicas(distributed: Any) -> None:
    def run(self: Any, *args: Any, **kwargs: Any) -> Any:
        if self.device_ids:
            (args, *_), (kwargs, *_) = self.to_kwargs(args, kwargs, self.device_ids[0])
        return self.module(*args, **kwargs)

    distributed.MMDistributedDataParallel._run_ddp_forward = run


def _use_old_boxes(dataset: Any) -> None:
    if hasattr(dataset, "output_to_nusc_box"):
        dataset.output_to_nusc_box = _old_nuscenes_boxes


def _old_nuscenes_boxes(detection: dict[str, Any], with_velocity: bool = True) -> list[Any]:
    make = importlib.import_module("nuscenes.utils.data_classes").Box
    quaternion = importlib.import_module("pyquaternion").Quaternion
    boxes = detection["boxes_3d"]
    columns = boxes.gravity_center, boxes.dims, -boxes.yaw - math.pi / 2, boxes.tensor[:, 7:9]
    tensors = *columns, detection["labels_3d"], detection["scores_3d"]
    return [
        make(
            center,
            sizes,
            quaternion(axis=(0, 0, 1), radians=yaw),
            label=label,
            score=score,
            velocity=(*motion, 0.0) if with_velocity else (0.0, 0.0, 0.0),
        )
        for center, sizes, yaw, motion, label, score in zip(
            *(t.numpy() for t in tensors), strict=True
        )
    ]


class NumpyCompat(BuiltIn):
    """Restores `np.bool`, `np.int` and `np.float`."""

    name, apply_before_collect = "numpy_compat", True
    _changes: ClassVar = {"numpy": _restore_aliases}


class Stream(BuiltIn):
    """mmcv 1 asks for a stream by a device's index, where torch now wants the device."""

    name = "stream"
    _changes: ClassVar = {"mmcv.parallel._functions": _take_device_indices}


class DDP(BuiltIn):
    """mmcv 1's distributed forward pass reads an attribute that torch has dropped."""

    name = "ddp"
    _changes: ClassVar = {"mmcv.parallel.distributed": _forward_without_replicas}


class NuScenesDataset(BuiltIn):
    """Reads detections in mmdet3d 0.x's convention, which changes nuScenes scores."""

    name = "nuscenes_dataset"
    _changes: ClassVar = {"mmdet3d.datasets.nuscenes_dataset": _use_old_boxes}


# `install()` covers these operators.


class MultiScaleDeformableAttention(BuiltIn):
    name = "multi_scale_deformable_attention"


class DeformConv(BuiltIn):
    name = "deform_conv"


class ModulatedDeformConv(BuiltIn):
    name = "modulated_deform_conv"


class SparseConv3D(BuiltIn):
    name = "spconv3d"


class Voxelization(BuiltIn):
    name = "voxelization"


class TorchScatter(BuiltIn):
    name = "torch_scatter"


# These are for speed on an NPU.


class BatchMatmul(BuiltIn):
    name = "batch_matmul"


class TensorIndex(BuiltIn):
    name = "tensor_index"


class ResNetAddRelu(BuiltIn):
    name = "resnet_add_relu"


class ResNetMaxPool(BuiltIn):
    name = "resnet_maxpool"


class ResNetFP16(BuiltIn):
    name = "resnet_fp16"
    conflicts_with = ("resnet_maxpool",)


class OptimizerHooks(BuiltIn):
    name = "optimizer_hooks"


class OptimizerWrapper(BuiltIn):
    name = "optimizer_wrapper"


class PseudoSampler(BuiltIn):
    name = "pseudo_sampler"


class NuScenesMetric(BuiltIn):
    """DrivingSDK's aims at a name that mmdet3d does not export."""

    name = "nuscenes_metric"


class AsFunction:
    """A built-in patch in the old style, `func(module, options)`."""

    def __init__(self, name: str, patch: type[BuiltIn]) -> None:
        self.__name__, self.patch = name, patch

    def __call__(self, module: ModuleType, options: _Options = None) -> None:
        for step in self.patch.patches(options):
            step.apply()
