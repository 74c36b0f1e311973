"""Each layer of `voxops.nn`, against its dense counterpart in float64."""

import copy
import io
import pickle

import pytest
import torch

import dense_layers as dense
from dense_layers import BATCH, assert_rows, random_rows
from voxops import nn

each_rank = pytest.mark.parametrize("shape", [(9, 8), (5, 7, 6)], ids=["2d", "3d"])
WINDOWS = [(3, 2, 1, 1), (2, 2, 0, 1), (1, 1, 0, 1), (3, 1, 2, 2), ((3, 1, 2), (2, 1, 3), 1, 2)]


def layer_for(shape, name, *args, **options):
    args = (arg[: len(shape)] if isinstance(arg, tuple) else arg for arg in args)
    return getattr(nn, f"{name}{len(shape)}d")(*args, **options).double()


def network():
    return nn.SparseSequential(
        nn.SubmanifoldConv3d(3, 4, 3),
        torch.nn.BatchNorm1d(4),
        nn.SparseConv3d(4, 5, 3, 2, 1, bias=False),
        nn.SparseMaxPool3d(2, 1),
        nn.SparseInverseConv3d(5, 2, 2),
    ).double()


@each_rank
@pytest.mark.parametrize("window", WINDOWS, ids=str)
def test_a_regular_layer_and_its_inverse(shape, window):
    rows = random_rows(3, shape)
    down = layer_for(shape, "SparseConv", 3, 4, *window)
    up = layer_for(shape, "SparseInverseConv", 4, 2, window[0])
    window = down.stride, down.padding, down.dilation
    middle = dense.regular(rows, down.weight, down.bias, *window)
    output = down(nn.SparseTensor(*rows, BATCH))
    assert_rows(output, middle, [rows.features, *down.parameters()])
    expected = dense.inverse(middle, rows, up.weight, up.bias, *window)
    assert_rows(up(output), expected, [rows.features, *down.parameters(), *up.parameters()])


def test_an_inverse_layer_is_a_transposed_convolution():
    rows = random_rows()
    down, up = nn.SparseConv3d(3, 4, 3, 2, 1).double(), nn.SparseInverseConv3d(4, 2, 3).double()
    middle = down(nn.SparseTensor(*rows, BATCH))
    grid = torch.nn.functional.conv_transpose3d(
        middle.dense(), up.weight.transpose(0, 1), up.bias, 2, 1, (0, 0, 1)
    )
    assert_rows(up(middle), dense.at(grid, rows.coords))


@each_rank
@pytest.mark.parametrize(("kernel", "dilation"), [(3, 1), (1, 1), ((1, 5, 3), 2)], ids=str)
def test_a_submanifold_layer(shape, kernel, dilation):
    rows = random_rows(3, shape)
    layer = layer_for(shape, "SubmanifoldConv", 3, 4, kernel, dilation=dilation)
    expected = dense.submanifold(rows, layer.weight, layer.bias, dilation)
    assert_rows(layer(nn.SparseTensor(*rows, BATCH)), expected, [rows.features, layer.weight])


@each_rank
@pytest.mark.parametrize("window", [(2, None, 0), (3, 2, 1)], ids=str)
def test_pooling_takes_the_true_maximum(shape, window):
    rows = random_rows(3, shape)
    output = layer_for(shape, "SparseMaxPool", *window)(nn.SparseTensor(*rows, BATCH))
    assert_rows(output, dense.max_pool(rows, *window), [rows.features])
    assert output.features.min() < 0


def test_weights_start_as_torchs_do():
    torch.manual_seed(1)
    expected = torch.nn.Conv3d(3, 4, (3, 1, 5)).state_dict()
    for kind in (nn.SparseConv3d, nn.SubmanifoldConv3d, nn.SparseInverseConv3d):
        torch.manual_seed(1)
        torch.testing.assert_close(kind(3, 4, (3, 1, 5)).state_dict(), expected)


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64], ids=str)
def test_coords_keep_their_type(dtype):
    features, coords, shape = random_rows()
    assert (
        network()(nn.SparseTensor(features, coords.to(dtype), shape, BATCH)).coords.dtype == dtype
    )


def test_no_sites_give_no_rows():
    features, coords, shape = random_rows(share=0)
    output = network()(nn.SparseTensor(features, coords, shape, BATCH))
    assert output.features.shape == (0, 2)
    assert torch.equal(output.dense(), torch.zeros(BATCH, 2, 3, 4, 3).double())
    assert torch.autograd.grad(output.dense().sum(), features)[0].shape == (0, 3)


def test_a_sequence_gives_each_module_what_it_takes():
    class ToDense(nn.SparseModule):
        def forward(self, x):
            return x.dense()

    rows, linear = random_rows(), torch.nn.Linear(3, 2).double()
    inner = nn.SparseSequential(linear, torch.nn.ReLU())
    layers = nn.SparseSequential(inner, ToDense(), torch.nn.Flatten())
    x = nn.SparseTensor(*rows, BATCH)
    expected = rows._replace(features=linear(rows.features).relu())
    torch.testing.assert_close(layers(x), dense.on_grid(expected).flatten(1))
    assert_rows(layers[:1](x), expected)
    assert x.features is rows.features


def test_layers_pickle_and_deep_copy_after_use():
    layers, x = network().eval(), nn.SparseTensor(*random_rows(), BATCH)
    expected = dense.rows_of(layers(x))
    saved = pickle.dumps(layers)
    assert b"voxops.nn._" not in saved
    for other in (pickle.loads(saved), copy.deepcopy(layers)):
        assert_rows(other(x), expected)


def test_a_saved_tensor_holds_no_plan():
    with torch.no_grad():
        x, file = network()[:3](nn.SparseTensor(*random_rows(), BATCH)), io.BytesIO()
    torch.save(x, file)
    file.seek(0)
    with torch.serialization.safe_globals([nn.SparseTensor]):
        assert_rows(torch.load(file), dense.rows_of(x))


@pytest.mark.parametrize("how", ["export", pytest.param("compile", marks=pytest.mark.exhaustive)])
def test_a_traced_network_takes_other_sites(how):
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = network().eval()

        def forward(self, features, coords):
            return self.layers(nn.SparseTensor(features, coords, dense.SHAPE, BATCH)).dense()

    model, any_rows = Model(), {0: torch.export.Dim.DYNAMIC}
    if how == "export":
        traced = torch.export.export(
            model, random_rows()[:2], dynamic_shapes=[any_rows] * 2
        ).module()
    else:
        traced = torch.compile(model, backend="aot_eager")
    for share in (0.1, 0.3):
        inputs = random_rows(share=share)[:2]
        torch.testing.assert_close(traced(*inputs), model(*inputs))


def test_autocast_trains_float32_weights():
    features, coords, shape = random_rows()
    layers = nn.SparseSequential(torch.nn.Linear(3, 3), nn.SubmanifoldConv3d(3, 4, 3))
    x = nn.SparseTensor(features.float(), coords, shape, BATCH)
    with torch.autocast("cpu", torch.bfloat16):
        output = layers(x).features
    torch.testing.assert_close(output.float(), layers(x).features, rtol=0, atol=2**-6)
    assert torch.autograd.grad(output.sum(), layers[1].weight)[0].dtype == torch.float32


@each_rank
def test_dense_is_contiguous_and_differentiable(shape):
    rows = random_rows(3, shape)
    x = nn.SparseTensor(rows.features, rows.coords.long(), shape, BATCH)
    grid = x.dense()
    torch.testing.assert_close(grid, dense.on_grid(rows).contiguous(), check_stride=True)
    x.coords.zero_()
    grad = torch.randn_like(grid)
    expected = dense.at(grad, rows.coords).features
    torch.testing.assert_close(torch.autograd.grad(grid, rows.features, grad)[0], expected)


@pytest.mark.parametrize("site", [(2, 0, 0), (0, -1, 0), (0, 0, 3)], ids=str)
def test_dense_names_a_site_outside(site):
    x = nn.SparseTensor(torch.ones(2, 1), torch.tensor([(0, 0, 0), site]), (3, 3), 2)
    with pytest.raises(IndexError, match=r"coords must lie in .*\(2, 3, 3\), got .* in row 1"):
        x.dense()


def two_sites(coords=((0, 0, 0), (0, 1, 1))):
    return nn.SparseTensor(torch.ones(2, 1), torch.tensor(coords), (3, 3), 1)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: two_sites([[0.0] * 3] * 2), TypeError, "coords must be int32 or int64"),
        (lambda: two_sites([[0] * 4] * 2), ValueError, r"coords must have shape \(N, 3\)"),
        (lambda: two_sites().with_features(torch.ones(3, 1)), ValueError, "with N = 2"),
        (lambda: nn.SparseConv2d(1, 1, (3, 3, 3)), ValueError, "SparseConv2d: kernel_size"),
        (lambda: nn.SparseMaxPool2d(2, 0), ValueError, "stride must be positive, got 0"),
        (lambda: nn.SubmanifoldConv2d(1, 1, 2), ValueError, "kernel_size must be odd"),
        (lambda: nn.SparseConv2d(1, 1, 1)(torch.ones(2, 1)), TypeError, "be a SparseTensor"),
        (lambda: nn.SparseConv3d(1, 1, 1)(two_sites()), ValueError, "must have 3 axes"),
        (lambda: nn.SparseConv2d(4, 1, 1)(two_sites()), ValueError, "4 channels, got 1"),
        (lambda: nn.SubmanifoldConv2d(1, 1, 3)(two_sites([[0] * 3] * 2)), ValueError, "rows 0"),
        (lambda: nn.SparseInverseConv2d(1, 1, 3)(two_sites()), ValueError, "regular convolution"),
        (
            lambda: nn.SparseInverseConv2d(1, 1, 3)(nn.SparseMaxPool2d(2)(two_sites())),
            ValueError,
            r"kernel_size must be \(2, 2\), as in the layer that made",
        ),
    ],
)
def test_bad_input_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
