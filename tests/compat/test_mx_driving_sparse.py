"""DrivingSDK's sparse layers, scatters, voxel codes and RoI-aware pooling."""

import math
import pickle

import pytest
import torch

import dense_layers as dense
from dense_layers import BATCH, assert_rows, random_rows
from mmcv_results import assert_is, ints
from plan_counts import Plans
from voxops.compat import install
from voxops.compat import mx_driving as mx


def parameters(layer):
    """In torch's layout."""
    return layer.weight.permute(4, 3, 0, 1, 2), layer.bias


def test_each_kind_of_layer_is_its_dense_counterpart():
    rows = random_rows()
    same, strided = mx.SubMConv3d(3, 4, 3, 2, 0).double(), mx.SparseConv3d(4, 2, 1, 2).double()
    down = mx.SparseConv3d(2, 5, 3, 2, 1, indice_key="a").double()
    up = mx.SparseInverseConv3d(5, 3, 3, 9, 9, indice_key="a").double()
    steps = [dense.submanifold(rows, *parameters(same))]
    steps.append(dense.regular(steps[-1], *parameters(strided), 2))
    steps.append(dense.regular(steps[-1], *parameters(down), 2, 1))
    steps.append(dense.inverse(steps[-1], steps[1], *parameters(up), 2, 1))
    x = mx.SparseConvTensor(*rows, BATCH)
    for layer, expected in zip((same, strided, down, up), steps, strict=True):
        x = layer(x)
        assert_rows(x, expected, [rows.features, *layer.parameters()])
        assert x.indices.dtype == torch.int32
    torch.testing.assert_close(x.dense(), dense.on_grid(steps[-1]))


def test_a_regular_layer_overwrites_its_key():
    first, second = (mx.SparseConv3d(3, 3, 2, indice_key="a").double() for _ in range(2))
    middle = first(mx.SparseConvTensor(*random_rows(), BATCH))
    output = mx.SparseInverseConv3d(3, 3, 2, indice_key="a").double()(second(middle))
    assert torch.equal(output.indices, middle.indices)


def test_submanifold_layers_share_plans_and_a_key_gives_the_first_neighbours():
    rows = random_rows()
    kinds = [((1, 3, 3), None), ((1, 3, 3), "a"), ((3, 1, 3), "a")]
    layers = [mx.SubMConv3d(3, 3, kernel, indice_key=key).double() for kernel, key in kinds]
    with Plans() as plans:
        output = mx.SparseSequential(*layers)(mx.SparseConvTensor(*rows, BATCH))
    for layer in layers:
        weight = layer.weight.view(1, 3, 3, 3, 3).permute(4, 3, 0, 1, 2)
        rows = dense.submanifold(rows, weight, layer.bias)
    assert_rows(output, rows)
    assert len(plans.built) == 1


def test_a_sequence_replaces_features_in_place_and_pickles():
    rows = random_rows()
    layers = mx.SparseSequential(torch.nn.ReLU(), mx.SubMConv3d(3, 2, 1)).double()
    x, saved = mx.SparseConvTensor(*rows, BATCH), pickle.dumps(layers)
    output = pickle.loads(saved)(x)
    assert torch.equal(x.features, rows.features.relu())
    assert_rows(output, dense.submanifold(dense.rows_of(x), *parameters(layers[1])))
    assert b"mx_driving." not in saved


@pytest.mark.parametrize(("mode", "fan_in"), [("mmcv", 3 * 3 * 16 * 32), ("spconv", 27 * 16)])
def test_the_mode_picks_the_initial_weights(mode, fan_in):
    weight = mx.SubMConv3d(16, 32, 3, mode=mode).weight
    assert weight.abs().max().item() == pytest.approx(fan_in**-0.5, rel=0.01)


def test_a_model_may_wrap_the_functions_as_point_transformer_does(monkeypatch):
    with install():
        from mx_driving import ops
        from mx_driving.modules.sparse_modules import is_spconv_module
    for function in (ops.sparse_functional.SubMConvFunction, ops.scatter_max.ScatterMaxFunction):
        cast = torch.amp.custom_fwd(function.forward, device_type="cpu", cast_inputs=torch.float32)
        monkeypatch.setattr(function, "forward", cast)
    features, coords, shape = random_rows()
    x, layer = (
        mx.SparseConvTensor(features.bfloat16(), coords, shape, BATCH),
        mx.SubMConv3d(3, 3, 3),
    )
    with torch.autocast("cpu", torch.bfloat16):
        results = layer(x).features, mx.scatter_max(x.features, coords[:, 0])[0]
    assert [result.dtype for result in results] == [torch.float32] * 2
    assert is_spconv_module(layer)


@pytest.mark.parametrize("dtype", [torch.float32, torch.int32], ids=str)
def test_the_last_of_equal_maxima_wins(dtype):
    updates = torch.tensor([[1, 5], [1, 2], [-4, -3]], dtype=dtype)
    values, rows = mx.scatter_max(
        updates.requires_grad_(dtype.is_floating_point), ints([[0], [0], [2]])
    )
    assert_is(values, torch.tensor([[1, 5], [0, 0], [-4, -3]], dtype=dtype))
    assert_is(rows, ints([[1, 0], [3, 3], [2, 2]]))
    if dtype.is_floating_point:
        assert torch.autograd.grad(values.sum(), updates)[0].tolist() == [[0, 1], [1, 0], [1, 1]]


def test_a_maximum_beats_an_equal_out():
    out = torch.tensor([2, 9, -7, -math.inf])
    values, rows = mx.common.scatter_max(torch.tensor([2.0, 3]), ints([0, 1]), out)
    assert (values is out, out.tolist(), rows.tolist()) == (True, [2, 9, -7, 0], [0, 2, 2, 2])


def test_sums_and_means_take_out_before_dim():
    src, index = torch.tensor([[1.0, 3], [5, 9]]), ints([1, 1])
    assert mx.scatter_add(src, index).tolist() == [[0, 0], [6, 12]]
    assert mx.scatter_mean(src, ints([[0, 0], [0, 2]]), None, 1, 3).tolist() == [
        [2, 0, 0],
        [5, 0, 9],
    ]
    assert mx.scatter_mean(src, index, torch.full((2, 2), 2.0)).tolist() == [[2, 2], [4, 7]]


def test_dynamic_scatter_has_no_limit_on_coordinates():
    coors = ints([[5000, 0, 0], [0, 0, 300], [0, -1, 0], [5000, 0, 0]])
    reduced, voxels = mx.point.npu_dynamic_scatter(torch.tensor([[1.0], [2], [9], [3]]), coors)
    assert_is(reduced, [[2.0], [3]])
    assert_is(voxels, coors[[1, 0]])


@pytest.mark.parametrize(
    ("layout", "expected"),
    [("XYZ", 2047 * 2**19 + 5 * 2**8 + 255), ("ZYX", 255 * 2**22 + 5 * 2**11 + 2047)],
)
def test_voxel_codes_go_there_and_back(layout, expected):
    coords = ints([[2047, 5, 255], [0, 0, 0], [0, 0, 256], [0, -1, 0], [2048, 0, 0]])
    grid = [0.5, 1, 1], [0, 0, 0, 1100, 9, 300]
    centres = (coords + 0.5) * torch.tensor(grid[0])
    for points, *sizes in [
        (coords, [], []),
        (coords.view(torch.float32), [], []),
        (centres, *grid),
    ]:
        codes = mx._C.point_to_voxel(points, *sizes, layout)
        assert (codes[:2].view(torch.int32).tolist(), codes[2:].tolist()) == (
            [expected, 0],
            [-1] * 3,
        )
    decoded = mx._C.voxel_to_point(codes[:2], [], [], layout)
    assert_is(decoded, coords[:2] if layout == "XYZ" else coords[:2].flip(1))


def test_unique_codes():
    codes = ints([7, 2, 0, 7, 2, 7]).view(torch.float32)
    codes[2] = -1
    count, *tensors = mx.unique_voxel(codes)
    assert (type(count), count) == (int, 2)
    expected = [2, 7], [1, 3], [2, 1, 4, 0, 3, 5], [1, 0]
    torch.testing.assert_close(tensors, [ints(values) for values in expected])
    assert mx._C.unique_voxel(ints([]))[0] == 0


def test_roi_aware_pooling():
    rois, points = torch.tensor([[0.0, 0, 0, 2, 2, 2, 0]]), torch.full((3, 3), 0.5)
    features, expected = torch.tensor([[1.0], [2], [9]]), torch.zeros(1, 2, 2, 2, 1)
    expected[0, 1, 1, 0] = 1.5
    assert_is(mx.detection.roiaware_pool3d(rois, points, features, 2, 3, 1), expected)
    with pytest.raises(ValueError, match="mode must be 0 for the maximum or 1 for the mean"):
        mx.roiaware_pool3d(rois, points, features, 2, 3, "max")
