"""The two kernels of mmcv's dynamic scatter, which BEVFusion has a copy of."""

import torch
from torch import Tensor

from ..._checks import Check
from ...ops.voxels.unique_voxels import unique_voxels
from .voxel_reductions import reduce_voxels


@torch.no_grad()
def dynamic_point_to_voxel_forward(feats: Tensor, coors: Tensor, reduce_type: str) -> list[Tensor]:
    """The voxels' features and coordinates, each point's voxel or -1, and each voxel's count."""
    check = Check("dynamic_point_to_voxel_forward")
    check.tensors(feats=feats, coors=coors)
    voxels, inverse, counts = unique_voxels(coors)
    reduced = reduce_voxels(check, feats, inverse, len(voxels), reduce_type)
    return [reduced, voxels.to(coors.dtype), inverse.int(), counts.int()]


def dynamic_point_to_voxel_backward(
    grad_feats: Tensor,
    grad_reduced_feats: Tensor,
    feats: Tensor,
    reduced_feats: Tensor,
    coors_idx: Tensor,
    reduce_count: Tensor,
    reduce_type: str,
) -> None:
    """Overwrites `grad_feats`. mmcv keeps no winners, so the reduction runs again to find them."""
    check = Check("dynamic_point_to_voxel_backward")
    check.tensors(grad_feats=grad_feats, grad_reduced_feats=grad_reduced_feats, feats=feats)
    check.shape("grad_feats", grad_feats, feats.shape)
    check.shape("grad_reduced_feats", grad_reduced_feats, reduced_feats.shape)
    leaf = feats.detach().requires_grad_()
    with torch.enable_grad():
        reduced = reduce_voxels(check, leaf, coors_idx, len(reduced_feats), reduce_type)
    grad_feats.copy_(torch.autograd.grad(reduced, leaf, grad_reduced_feats)[0])
