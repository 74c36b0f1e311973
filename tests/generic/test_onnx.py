"""Export to standard ONNX operators, checked in ONNX Runtime."""

import itertools
import math

import onnx
import onnxruntime
import pytest
import torch

import support as s
import voxops

each_exporter = pytest.mark.parametrize(
    "dynamo", [pytest.param(True, marks=pytest.mark.exhaustive), False]
)
pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning"
)


class Calls(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, a, b):
        return self.function(a, b)


def assert_exports(function, example, other, path, dynamo):
    """Exported on `example` with the first two axes free, and run on `other`."""
    free = torch.export.Dim.DYNAMIC
    axes = {0: "batch", 1: "second"}
    sizes = (
        {"dynamic_shapes": [{0: free, 1: free}] * 2}
        if dynamo
        else {"dynamic_axes": {"a": axes, "b": axes | {1: "other"}}}
    )
    model = Calls(function).eval()
    torch.onnx.export(
        model, example, path, input_names=["a", "b"], opset_version=20, dynamo=dynamo, **sizes
    )
    nodes = onnx.load(path).graph.node
    assert {node.domain for node in nodes} == {""}
    outputs = onnxruntime.InferenceSession(path).run(
        None, {"a": other[0].numpy(), "b": other[1].numpy()}
    )
    torch.testing.assert_close([torch.from_numpy(o) for o in outputs], function(*other))
    return {node.op_type for node in nodes}


def sampled(batches, channels, rows):
    grid = s.sprinkled(torch.rand(batches, rows, 5, 6, 3) * 3 - 1.5, [math.nan, math.inf], 0.02)
    return torch.randn(batches, channels, 4, 5, 6), grid


@each_exporter
def test_grid_sample3d(tmp_path, dynamo):
    samplings = list(
        itertools.product(
            ["trilinear", "nearest"], ["zeros", "border", "reflection"], [False, True]
        )
    )

    def sample(volume, grid):
        return [voxops.grid_sample3d(volume, grid, *sampling) for sampling in samplings]

    operators = assert_exports(
        sample, sampled(2, 3, 4), sampled(3, 7, 9), tmp_path / "m.onnx", dynamo
    )
    assert "GridSample" in operators


def test_tricubic(tmp_path):
    def sample(volume, grid):
        return [voxops.grid_sample3d(volume, grid, "tricubic", "reflection")]

    assert_exports(sample, sampled(2, 3, 4), sampled(3, 7, 9), tmp_path / "m.onnx", False)


@each_exporter
def test_voxel_pool(tmp_path, dynamo):
    def points(batches, count):
        return torch.randint(-1, 6, (batches, count, 9, 3)).int(), torch.randn(batches, count, 9, 4)

    def pool(coords, features):
        return [voxops.voxel_pool(coords, features, (5, 3, 4), keep_z=k) for k in (False, True)]

    assert_exports(pool, points(2, 6), points(3, 40), tmp_path / "m.onnx", dynamo)
