"""A small model with every operator in it, for the tests of PyTorch's machinery."""

import torch
from torch import nn

import voxops

GRID_SIZE = (6, 5, 4)


def scene(batches=2, points=50, channels=5, boxes=3):
    """coords, features, grid, points, boxes."""
    xyz = torch.rand(batches, points, 3) * 7
    return (
        xyz.int(),
        torch.randn(batches, points, channels),
        torch.rand(batches, 3, 4, points // 7, 3) * 2.2 - 1.1,
        xyz,
        torch.rand(batches, boxes, 7) * 4 + torch.tensor([1, 1, 0, 2, 2, 2, 0]),
    )


def every_operator(coords, features, grid, points, boxes, ops=voxops):
    volume = ops.voxel_pool(coords, features, GRID_SIZE, keep_z=True)
    moved = ops.grid_sample3d(volume, grid, padding_mode="border")
    bev, indices = ops.adaptive_max_pool3d(moved, (2, None, 3), return_indices=True)
    spread = ops.adaptive_max_pool3d_backward(bev.sin(), moved, indices)
    pooled, counts = ops.roipoint_pool3d(points, features, boxes, 8, origin="center")
    # One camera, with a row of pixels that each see three depths.
    frustum = torch.stack([coords, coords + 1, coords - 1], 1)[:, None, :, None]
    depth, context = (rows.mT[:, None, :, None] for rows in (points, features))
    lifted = ops.lift_splat(depth, context, ops.splat_plan(frustum, GRID_SIZE))
    return bev, spread, pooled, counts, lifted


def loss_of(results):
    return sum(result.square().mean() for result in results if result.is_floating_point())


def results_and_gradients(function, inputs):
    coords, *leaves, boxes = inputs
    leaves = [leaf.detach().requires_grad_() for leaf in leaves]
    results = function(coords, *leaves, boxes)
    return *results, *torch.autograd.grad(loss_of(results), leaves)


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Linear(5, 5)
        self.shift = nn.Parameter(torch.zeros(3))

    def forward(self, coords, features, grid, points, boxes):
        return every_operator(coords, self.encoder(features), grid + self.shift, points, boxes)
