"""A small model with every operator in it, for the tests of PyTorch's machinery."""

import torch
from torch import nn

import voxops

GRID_SIZE = (6, 5, 4)
VOXELS = (2.0, 2.0, 3.0), (0.0, 0.0, 0.0, 6.0, 6.0, 6.0)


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
    return bev, spread, pooled, counts, lifted, *point_network(points, features, boxes, ops)


def point_network(points, features, boxes, ops):
    centers = ops.group_points(points.mT, ops.furthest_point_sample(points, 8)).mT
    groups = ops.group_points(features.mT, ops.ball_query(points, centers, 2.0, 4)[0])
    distances, nearest = ops.knn(centers.detach(), points.detach(), 3)
    weights = (points - distances).softmax(2).to(features.dtype)
    return (
        ops.interpolate_points(groups.mean(3), nearest, weights),
        ops.points_in_boxes(points, boxes),
        ops.points_in_boxes_mask(points, boxes, origin="center"),
        ops.voxel_coords(points, *VOXELS),
    )


def on_one_scan(coords, features, grid, points, boxes, ops=voxops):
    """The operators that have no batch. The data sizes some of their results."""
    scan, boxes = torch.cat([points, features, grid[:, 0, 0, :1].expand_as(points)], 2)[0], boxes[0]
    voxels, cells, counts = ops.voxelize(scan, *VOXELS, 3, 20)
    kept = ops.nms_bev(boxes, boxes[:, 0], 0.1, labels=boxes[:, 1].int() % 2)
    overlaps = ops.box_iou_bev(boxes[kept], boxes), ops.box_iou3d(boxes, boxes + 1, aligned=True)
    return voxels.sum(1) / counts[:, None], cells, kept, *overlaps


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
