"""mmcv's sparse layers, dynamic scatter and RoI-aware pooling."""

import math
from importlib import import_module

import pytest
import torch
import torch.nn.functional as F
from torch._subclasses import FakeTensorMode

import dense_layers as dense
import toy_mmcv
from dense_layers import BATCH, assert_rows, random_rows
from mmcv_results import assert_is, ints
from plan_counts import Plans
from voxops.compat import install

NAN, INF = math.nan, math.inf


def parameters(layer):
    """In torch's layout."""
    return layer.weight.permute(4, 3, 0, 1, 2), layer.bias


@pytest.fixture
def layer(ops):
    return lambda *kernel, **options: ops.SparseConvolution(3, 3, kernel, **options).double()


def test_each_kind_of_layer_is_its_dense_counterpart(ops, layer):
    rows, window = random_rows(), {"stride": [2] * 3, "padding": 1}
    same, down = layer(3, 1, 3, subm=True, **window), layer(3, 3, 3, indice_key="a", **window)
    up, wider = (
        layer(3, 3, 3, inverse=True, indice_key="a"),
        layer(3, 2, 3, transposed=True, **window),
    )
    steps = [dense.submanifold(rows, *parameters(same))]
    steps.append(dense.regular(steps[-1], *parameters(down), 2, 1))
    steps.append(dense.inverse(steps[-1], rows, *parameters(up), 2, 1))
    steps.append(dense.transposed(steps[-1], *parameters(wider), 2, 1))
    x = first = ops.SparseConvTensor(*rows, BATCH)
    for module, expected in zip((same, down, up, wider), steps, strict=True):
        x = module(x)
        assert_rows(x, expected, [rows.features, *module.parameters()])
        assert (x.indices.dtype, x.indice_dict is first.indice_dict) == (torch.int32, True)
    torch.testing.assert_close(x.dense(), dense.on_grid(steps[-1]).contiguous(), check_stride=True)


def test_pooling_starts_from_zero(ops):
    rows = random_rows()
    expected = dense.max_pool(rows, 2, 2)
    output = ops.SparseMaxPool(2, 2)(ops.SparseConvTensor(*rows, BATCH))
    assert_rows(output, expected._replace(features=expected.features.relu()), [rows.features])


@pytest.mark.parametrize("kernel", [(3, 1, 3), (3, 3, 3)], ids=str)
def test_a_known_key_gives_a_later_kernel_the_first_ones_neighbours(ops, layer, kernel):
    """As in Cylinder3D."""
    rows = random_rows()
    first, later = (layer(*sizes, subm=True, indice_key="a") for sizes in ((1, 3, 3), kernel))
    x = ops.SparseConvTensor(*rows, BATCH)
    first(x)
    weight = later.weight.reshape(-1, 3, 3)[:9].reshape(1, 3, 3, 3, 3).permute(4, 3, 0, 1, 2)
    assert_rows(
        later(x), dense.submanifold(rows, weight, later.bias), [rows.features, later.weight]
    )
    with pytest.raises(ValueError, match=r"kernel_size must be at least \[1, 3, 3\], as where"):
        layer(3, 1, 1, subm=True, indice_key="a")(x)


def test_layers_with_no_key_share_a_plan_while_the_sites_last(ops, layer):
    x, same = ops.SparseConvTensor(*random_rows(), BATCH), layer(3, 3, 3, subm=True)
    with Plans() as plans:
        x = same(same(x))
        x.indices = x.indices.flip(0)
        assert_rows(same(x), dense.submanifold(dense.rows_of(x), *parameters(same)))
    assert len(plans.built) == 2


def test_an_even_submanifold_kernel_is_padded_by_half(ops, layer):
    rows, same = random_rows(), layer(2, 3, 4, subm=True)
    expected = dense.at(F.conv3d(dense.on_grid(rows), *parameters(same), 1, (1, 1, 2)), rows.coords)
    output = same(ops.SparseConvTensor(*rows, BATCH))
    assert_rows(output, expected._replace(shape=rows.shape), [rows.features, same.weight])


def test_a_dilated_submanifold_kernel_takes_its_busiest_tap_for_the_centre(ops):
    """Its taps lie at -1, 1 and 3. The first has two pairs, as many as any."""
    same = ops.SparseConvolution(1, 1, (1, 1, 3), subm=True, dilation=2)
    same.load_state_dict(
        {"weight": torch.tensor([1.0, 10, 100]).view(1, 1, 3, 1, 1), "bias": torch.zeros(1)}
    )
    features = torch.tensor([[1.0], [2], [3], [4]], requires_grad=True)
    indices = F.pad(ints([[0], [1], [2], [5]]), (3, 0))
    output = same(ops.SparseConvTensor(features, indices, [1, 1, 6], 1)).features
    assert output.flatten().tolist() == [21, 32, 403, 4]
    assert torch.autograd.grad(output.sum(), features)[0].flatten().tolist() == [1, 11, 11, 101]


def test_a_compiled_mmcv_keeps_cuda_and_gets_the_cpu_back(tmp_path):
    with toy_mmcv.on_path(tmp_path, cuda_version="12.8"):
        ops, rows = import_module("mmcv.ops"), random_rows()
        calls = ops.SparseConvolution(3, 3, (3, 3, 3)), ops.SparseMaxPool(2, 2)

        def results(features, coords):
            x = ops.SparseConvTensor(features, coords, rows.shape, BATCH)
            pool = ops.RoIAwarePool3d(1, 2, 0)
            yield from (call(x) for call in calls)
            yield from (x.dense(), ops.DynamicScatter()(features, coords))
            yield pool(features.new_zeros(1, 7), features, features)

        with install():
            assert not any(isinstance(result, str) for result in results(*rows[:2]))
            with FakeTensorMode():
                on_gpu = torch.empty(9, 3, device="cuda"), torch.empty(9, 4, device="cuda")
                assert set(results(*on_gpu)) == {"theirs"}
        assert set(results(*rows[:2])) == {"theirs"}
        assert "_load_from_state_dict" not in vars(ops.SparseConvolution)


FEATS = [[1.0, NAN], [5, 5], [3, 4], [3, 2], [7, NAN]]
COORS = ints([[0, 2, 0], [0, -1, 0], [0, 1, 9], [0, 1, 9], [0, 1, 9]])


@pytest.mark.parametrize(
    ("reduce", "feats", "expected", "grad"),
    [
        ("max", FEATS, [[7, 4], [1, -INF]], [[6, 0], [0, 0], [0, 3], [0, 0], [3, 0]]),
        ("max", [[2.0]] * 5, [[2], [2]], [[6], [0], [3], [0], [0]]),
        ("mean", [[1.0], [5], [3], [3], [6]], [[4], [1]], [[6], [0], [1], [1], [1]]),
        ("sum", [[1.0], [5], [3], [3], [6]], [[12], [1]], [[6], [0], [3], [3], [3]]),
    ],
)
def test_dynamic_scatter_and_its_kernels(ops, reduce, feats, expected, grad):
    feats, kernels = torch.tensor(feats, requires_grad=True), import_module("mmcv._ext")
    reduced, voxels = ops.dynamic_scatter(feats, COORS, reduce)
    assert reduced.tolist() == expected
    assert_is(voxels, ints([[0, 1, 9], [0, 2, 0]]))
    grad_reduced = torch.tensor([[3.0], [6]]).expand_as(reduced)
    assert torch.autograd.grad(reduced, feats, grad_reduced)[0].tolist() == grad

    results = kernels.dynamic_point_to_voxel_forward(feats, COORS, reduce)
    torch.testing.assert_close(results, [reduced, voxels, ints([1, -1, 0, 0, 0]), ints([3, 1])])
    buffer, saved = torch.full_like(feats, NAN), (feats, results[0], *results[2:])
    with torch.no_grad():
        kernels.dynamic_point_to_voxel_backward(buffer, grad_reduced, *saved, reduce)
    assert buffer.tolist() == grad


def test_dynamic_scatter_takes_samples_in_any_order_or_none(ops):
    coors, feats = ints([[1, 0, 0, 0], [0, 5, 0, 0], [1, 0, 0, 0]]), torch.tensor([[1.0], [2], [5]])
    torch.testing.assert_close(
        ops.DynamicScatter()(feats, coors), (feats[:2].new_tensor([[2], [3]]), coors[1:])
    )
    assert [t.shape for t in ops.DynamicScatter()(feats[:0], coors[:0])] == [(0, 1), (0, 4)]


@pytest.mark.parametrize(
    ("mode", "features", "expected", "grad"),
    [
        (0, [-3.0, -3, 9, 4], [-3, 4, 0], [1, 0, 0, 1]),
        (0, [NAN, -3.0, 9, -INF], [-3, 0, 0], [0, 1, 0, 0]),
        (1, [1.0, 2, 9, 4], [1.5, 4, 0], [0.5, 0.5, 0, 1]),
    ],
)
def test_roi_aware_pooling_keeps_one_point_less_than_it_is_told(
    ops, mode, features, expected, grad
):
    points = torch.tensor([[-1.0, 0, 0.9]] * 3 + [[0.0, 0, 0]])
    rois, features = (
        torch.tensor([[0.0, 0, 0, 3, 1, 1, 0]]),
        torch.tensor(features).requires_grad_(),
    )
    pooled = ops.RoIAwarePool3d((3, 1, 1), 3, mode)(rois, points, features[:, None])
    assert (pooled.shape, pooled.flatten().tolist()) == ((1, 3, 1, 1, 1), expected)
    rois.zero_(), points.zero_()
    assert torch.autograd.grad(pooled.sum(), features)[0].tolist() == grad
