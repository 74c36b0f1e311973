"""Operators that feed each other, between stock layers. The records take one at a time."""

import pytest
import torch
from torch import nn

import voxops
from voxops import reference

GRID_SIZE = (6, 5, 4)


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Linear(5, 5)
        self.shift = nn.Parameter(torch.zeros(3))

    def forward(self, points, features, grid, boxes, ops=voxops):
        coords, features = points.int(), self.encoder(features)
        volume = ops.voxel_pool(coords, features, GRID_SIZE, keep_z=True)
        moved = ops.grid_sample3d(volume, grid + self.shift, padding_mode="border")
        bev, indices = ops.adaptive_max_pool3d(moved, (2, None, 3), return_indices=True)
        unpooled = ops.adaptive_max_pool3d_backward(bev.sin(), moved, indices)
        rois, _ = ops.roipoint_pool3d(points, features, boxes, 8, origin="center")

        # One camera, with a row of pixels that each see three depths.
        frustum = torch.stack([coords, coords + 1, coords - 1], 1)[:, None, :, None]
        depth, context = (rows.mT[:, None, :, None] for rows in (points, features))
        lifted = ops.lift_splat(depth, context, ops.splat_plan(frustum, GRID_SIZE))

        centers = ops.group_points(points.mT, ops.furthest_point_sample(points, 8)).mT
        groups = ops.group_points(features.mT, ops.ball_query(points, centers, 2.0, 4)[0])
        distances, nearest = ops.knn(centers, points, 3)
        weights = (points - distances).softmax(2).to(features.dtype)
        return bev, unpooled, rois, lifted, ops.interpolate_points(groups.mean(3), nearest, weights)


def scene(batches=2, points=50, boxes=3):
    return (
        torch.rand(batches, points, 3) * 7,
        torch.randn(batches, points, 5),
        torch.rand(batches, 3, 4, points // 7, 3) * 2.2 - 1.1,
        torch.rand(batches, boxes, 7) * 4 + torch.tensor([1, 1, 0, 2, 2, 2, 0]),
    )


def with_gradients(model, results):
    loss = sum(result.square().mean() for result in results)
    return results, torch.autograd.grad(loss, list(model.parameters()))


def test_a_training_step_under_autocast():
    model = Model()
    with torch.autocast("cpu", torch.bfloat16):
        results = model(*scene())
    wide, narrow = torch.float32, torch.bfloat16
    assert [result.dtype for result in results] == [wide, wide, narrow, wide, narrow]
    assert all(grad.isfinite().all() and grad.any() for grad in with_gradients(model, results)[1])


@pytest.mark.exhaustive
def test_inductor_makes_one_graph_for_every_size():
    torch.compiler.reset()
    model = Model()
    compiled = torch.compile(model, fullgraph=True, dynamic=True)
    for stance, sizes in (("default", (2, 90, 9)), ("fail_on_recompile", (6, 71, 8))):
        inputs = scene(*sizes)
        with torch.compiler.set_stance(stance):
            actual = with_gradients(model, compiled(*inputs))
        torch.testing.assert_close(actual, with_gradients(model, model(*inputs, ops=reference)))


@pytest.mark.exhaustive
@pytest.mark.parametrize("strict", [False, True])
def test_export_keeps_sizes_free_and_survives_saving(strict, tmp_path):
    model, free = Model(), torch.export.Dim.DYNAMIC
    shapes = [{0: free, 1: free}] * 4
    shapes[2] = {0: free, 3: free}
    program = torch.export.export(model, scene(), dynamic_shapes=shapes, strict=strict)
    torch.export.save(program, tmp_path / "model.pt2")
    loaded = torch.export.load(tmp_path / "model.pt2").module()
    inputs = scene(batches=3, points=90, boxes=4)
    torch.testing.assert_close(loaded(*inputs), model(*inputs))
