"""The part of the world that the demo's volume covers."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

GRID_SIZE = (256, 256, 16)


@dataclass(frozen=True)
class Region:
    centre: Tensor  # (x, y, z) in metres
    half: Tensor  # equal in x and y

    @staticmethod
    def around(xyz: Tensor, boxes: Tensor) -> "Region":
        """Holds the boxes, and all the points but the outliers."""
        ordered, stragglers = xyz.sort(0).values, len(xyz) // 200
        kept = torch.cat([ordered[[stragglers, -1 - stragglers]], boxes[:, :3]])
        low, high = kept.aminmax(dim=0)
        half = (high - low) / 2 + torch.tensor([3.0, 3.0, 0.5])
        half[:2] = half[:2].max()
        return Region((low + high) / 2, half)

    def fractions(self, positions: Tensor) -> Tensor:
        """(x, y) or (x, y, z), as 0 to 1 across the region."""
        axes = positions.shape[-1]
        return ((positions - self.centre[:axes]) / self.half[:axes] + 1) / 2

    def voxels(self, xyz: Tensor) -> Tensor:
        return (self.fractions(xyz).clamp(-1, 2) * torch.tensor(GRID_SIZE)).floor().int()

    def ego_motion(self, forward: float, yaw: float) -> Tensor:
        """The sampling grid that shows the volume from a sensor that has moved and rotated."""
        cos, sin = math.cos(yaw), math.sin(yaw)
        rotation = torch.tensor([[cos, -sin, 0.0], [sin, cos, 0.0], [0.0, 0.0, 1.0]])
        shift = rotation @ self.centre + torch.tensor([forward, 0.0, 0.0]) - self.centre
        motion = torch.cat([rotation, (shift / self.half)[:, None]], 1)
        return F.affine_grid(motion[None], [1, 1, *GRID_SIZE[::-1]], align_corners=False)
