import torch.nn.functional as F
from torch import Tensor

from ...ops.sampling.grid_sample3d import grid_sample3d


def grid_sampler2d_v2(
    input: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = False,
) -> Tensor:
    return F.grid_sample(input, grid, mode, padding_mode, align_corners)


def grid_sampler3d_v1(
    features: Tensor,
    grid: Tensor,
    interpolation: str = "bilinear",
    padding: str = "zeros",
    align: bool = True,
) -> Tensor:
    """`voxops.grid_sample3d`, with corners aligned by default."""
    if isinstance(features, Tensor) and features.ndim == 4:  # DrivingSDK's forward is PyTorch's
        return F.grid_sample(features, grid, interpolation, padding, align)
    return grid_sample3d(features, grid, interpolation, padding, align)
