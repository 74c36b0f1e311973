"""The stand-in for spconv: its layers, keys and tensor, and when it appears."""

import copy
import pickle
import re
import sys
from collections import OrderedDict
from importlib import import_module

import numpy as np
import pytest
import torch

import dense_layers as dense
import toy_mmcv
from dense_layers import BATCH, Rows, assert_rows, random_rows, rows_of
from plan_counts import Plans
from voxops.compat import install
from voxops.compat.spconv import pytorch as spconv


def parameters(layer):
    """In torch's layout."""
    return layer.weight.movedim(-1, 1), layer.bias


def tensor(rows):
    return spconv.SparseConvTensor(*rows, BATCH)


@pytest.mark.parametrize("shape", [(30,), (9, 8), (5, 7, 6)], ids=["1d", "2d", "3d"])
def test_each_kind_of_layer_is_its_dense_counterpart(shape):
    def layer(name, *args, **options):
        return getattr(spconv, f"{name}{len(shape)}d")(*args, **options).double()

    rows = random_rows(3, shape)
    same = layer("SubMConv", 3, 4, 3, stride=2, padding=0, dilation=2)  # the first two are ignored
    down, up = (
        layer("SparseConv", 4, 2, 3, 2, 1, indice_key=0),
        layer("SparseInverseConv", 2, 3, 3, 0),
    )
    wider = layer("SparseConvTranspose", 3, 2, 3, 2, 1)
    steps = [dense.submanifold(rows, *parameters(same), 2)]
    steps.append(dense.regular(steps[-1], *parameters(down), 2, 1))
    steps.append(dense.inverse(steps[-1], rows, *parameters(up), 2, 1))
    steps.append(dense.transposed(steps[-1], *parameters(wider), 2, 1))
    x = tensor(rows)
    for module, expected in zip((same, down, up, wider), steps, strict=True):
        x = module(x)
        assert_rows(x, expected, [rows.features, *module.parameters()])
        assert (x.indices.dtype, type(x.spatial_shape)) == (torch.int32, list)


def test_four_axes_are_a_sum_of_convolutions_on_three():
    rows, layer = random_rows(2, (3, 4, 4, 4)), spconv.SparseConv4d(2, 3, (3, 2, 2, 2)).double()
    weight, grid = parameters(layer)[0], dense.on_grid(rows)
    taps = [torch.conv3d(grid[:, :, tap], weight[:, :, tap]) for tap in range(3)]
    expected = (sum(taps) + layer.bias[:, None, None, None])[:, :, None]
    torch.testing.assert_close(
        (output := layer(tensor(rows))).features, dense.at(expected, output.indices).features
    )
    assert len(output.indices) == (sum(taps) != 0).any(1).sum()


def test_pooling_starts_from_zero_and_gives_each_equal_input_the_gradient():
    features = torch.tensor([[2, -1, 0, torch.nan], [2, -3, -1, 1]], requires_grad=True)
    x = spconv.SparseConvTensor(features, torch.tensor([[0, 0], [0, 1]]).int(), [4], 1)
    pooled = spconv.SparseMaxPool1d(2)(x)
    assert (pooled.features.tolist(), pooled.spatial_shape) == ([[2, 0, 0, 1]], [2])
    pooled.features.backward(torch.tensor([[5.0, 6, 7, 8]]))
    assert features.grad.tolist() == [[5, 0, 7, 0], [5, 0, 0, 8]]


def test_submanifold_layers_share_plans_with_keys_or_without():
    layers = [spconv.SubMConv3d(3, 3, 3, indice_key=key) for key in (None, "a", None, "a", "b")]
    with Plans() as plans:
        output = spconv.SparseSequential(*layers).double()(tensor(random_rows()))
    assert (len(plans.built), list(output.indice_dict)) == (1, ["a", "b"])


def test_indices_may_be_multiplied_in_place_and_lengthened():
    """As VoxelNeXt does, before its backward pass."""
    rows, layer = random_rows(), spconv.SubMConv3d(3, 3, 3).double()
    expected = dense.submanifold(rows, *parameters(layer))
    x = layer(spconv.SparseConvTensor(rows.features, rows.coords.clone(), (10, 14, 12), BATCH))
    x.indices[:, 1:] *= 2
    assert_rows(layer(x), dense.submanifold(rows_of(x), *parameters(layer)))
    longer = x.replace_feature(x.features.repeat(2, 1))
    longer.indices = torch.cat([x.indices, x.indices + torch.tensor([0, 1, 0, 0]).int()])
    assert_rows(layer(longer), dense.submanifold(rows_of(longer), *parameters(layer)))
    assert_rows(Rows(x.features, rows.coords, rows.shape), expected, [layer.weight])


def test_a_key_goes_forward_only():
    x, layer = tensor(random_rows()), spconv.SparseConv3d(3, 3, 2, indice_key="a").double()
    assert [list(y.indice_dict) for y in (layer(x), layer(x), x)] == [["a"], ["a"], []]


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (spconv.SubMConv3d(3, 3, 5, indice_key="same"), r"kernel_size must be \[3, 3, 3\], as"),
        (spconv.SubMConv3d(3, 3, 3, dilation=2, indice_key="same"), "dilation must be"),
        (spconv.SubMConv3d(3, 3, 3, indice_key="same"), r"spatial_shape must be \[5, 7, 6\]"),
        (spconv.SubMConv3d(3, 3, 3, indice_key="down"), "must be a submanifold layer's"),
        (spconv.SubMConv3d(3, 3, 2), "must be odd"),
        (spconv.SparseConv3d(3, 3, 2, indice_key="down"), "indice_key must be new, got 'down'"),
        (spconv.SparseMaxPool3d(2, indice_key="same"), "indice_key must be new"),
        (spconv.SparseInverseConv3d(3, 3, 3, "same"), "must be a regular or a pooling layer's"),
        (spconv.SparseInverseConv3d(3, 3, 2, "other"), "must be that of an earlier layer"),
        (spconv.SparseInverseConv3d(3, 3, (1, 2, 4), "down"), r"kernel_size must be \[2, 2, 2\]"),
        (spconv.SubMConv3d(4, 3, 1), "input must have 4 channels, got 3"),
        (spconv.SubMConv2d(3, 3, 3), "input must have 2 axes"),
    ],
)
def test_a_layer_that_does_not_fit_its_input_says_why(layer, message):
    same = spconv.SubMConv3d(3, 3, 3, indice_key="same")
    layers = spconv.SparseSequential(same, spconv.SparseMaxPool3d(2, indice_key="down"), layer)
    with pytest.raises(ValueError, match=message):
        layers.double()(tensor(random_rows()))


def test_a_key_is_not_reused_on_fewer_sites():
    layer = spconv.SubMConv3d(3, 3, 3, indice_key="a").double()
    x = layer(tensor(random_rows()))
    x = x.replace_feature(x.features[:9])
    x.indices = x.indices[:9]
    with pytest.raises(ValueError, match=r"the number of sites must be \d+, .*, got 9"):
        layer(x)


@pytest.mark.parametrize("options", [{"groups": 2}, {"padding": 1}], ids=str)
def test_what_spconv_cannot_build_is_refused(options):
    with pytest.raises(ValueError, match=f"SparseConv3d: {next(iter(options))} must be"):
        spconv.SparseConv3d(2, 2, 1, **options)


def test_no_sites_give_no_rows_and_skip_other_modules():
    layers = spconv.SparseSequential(
        spconv.SparseConv3d(3, 4, 2, 2),
        torch.nn.Linear(9, 9),
        spconv.SparseMaxPool3d(2),
        spconv.SparseConvTranspose3d(4, 1, 2),
        spconv.ToDense(),
    )
    output = layers.double()(tensor(random_rows(share=0)))
    assert torch.equal(output, torch.zeros(BATCH, 1, 2, 2, 2).double())


def test_the_tensors_methods():
    rows = random_rows()
    x = spconv.SparseConvTensor(rows.features, rows.coords, np.array(rows.shape), np.int64(BATCH))
    assert (x.spatial_shape, x.spatial_size) == ([5, 7, 6], 210)
    grid = dense.on_grid(rows)
    torch.testing.assert_close(x.dense(), grid.contiguous(), check_stride=True)
    torch.testing.assert_close(x.dense(False), grid.movedim(1, -1).contiguous(), check_stride=True)
    torch.testing.assert_close(spconv.SparseConvTensor.from_dense(x.dense(False)).dense(), grid)
    torch.testing.assert_close((rows.features + (x + x)).dense(), 3 * grid)
    assert "replace_feature" in x.__dir__()
    with pytest.raises(ValueError, match="replace_feature"):
        x.features = -x.features


def test_a_sequence_names_its_modules():
    a, b, c = torch.nn.ReLU(), spconv.Identity(), spconv.ToDense()
    layers = spconv.SparseSequential(a, last=b)
    layers.add(c)
    assert list(layers.named_children()) == [("0", a), ("last", b), ("2", c)]
    assert (len(layers), layers[-1], list(layers)) == (3, c, [a, b, c])
    assert spconv.SparseSequential(OrderedDict(first=a)).first is a
    assert [spconv.modules.is_spconv_module(module) for module in layers] == [False, False, True]


def test_layers_pickle_under_spconvs_module_names():
    layers = spconv.SparseSequential(spconv.SubMConv3d(3, 4, 3), spconv.SparseMaxPool3d(2)).double()
    x = tensor(random_rows())
    expected, saved = rows_of(layers(x)), pickle.dumps(layers, 0)
    modules = set(re.findall(rb"voxops\.compat\.spconv\.([\w.]+)", saved))
    assert modules == {b"core", b"pytorch.conv", b"pytorch.modules", b"pytorch.pool"}
    for other in (pickle.loads(saved), copy.deepcopy(layers)):
        assert_rows(other(x), expected)


def test_install_gives_what_openpcdet_asks_for_until_it_is_removed():
    with install():
        package = import_module("spconv")
        assert float(package.__version__[2:]) >= 2.2
        assert issubclass(package.pytorch.SubMConv2d, package.pytorch.conv.SparseConvolution)
        for name in ("constants", "utils", "pytorch", "pytorch.modules", "pytorch.utils"):
            assert import_module(f"spconv.{name}").__name__ == f"voxops.compat.spconv.{name}"
        with pytest.raises(ImportError, match="SparseAvgPool3d is not provided by voxops"):
            exec("from spconv.pytorch import SparseAvgPool3d")
    with pytest.raises(ModuleNotFoundError):
        import_module("spconv")


@pytest.mark.parametrize("name", ["spconv", "torch_scatter"])
def test_the_real_package_wins(name, tmp_path, monkeypatch):
    (tmp_path / f"{name}.py").write_text("real = True")
    monkeypatch.syspath_prepend(tmp_path)
    with install():
        assert import_module(name).real
    del sys.modules[name]


@pytest.fixture
def finds(tmp_path, monkeypatch):
    """Makes and imports a module that tries to import a library, and says whether it could."""
    monkeypatch.syspath_prepend(tmp_path)

    def finds(module, library):
        path = tmp_path.joinpath(*module.split(".")).with_suffix(".py")
        path.parent.mkdir(parents=True)
        path.write_text(f"try:\n import {library}\nexcept ImportError:\n {library} = None")
        return getattr(import_module(module), library) is not None

    yield finds
    for name in list(sys.modules):
        if name.partition(".")[0] in ("mmdet3d", "pcdet", "torch_geometric"):
            del sys.modules[name]


@pytest.mark.parametrize("module", ["mmdet3d.models.layers.spconv", "mmdet3d.ops.spconv"])
@pytest.mark.parametrize("cuda_version", [None, "12.8", "not available"])
def test_mmdet3d_keeps_a_compiled_mmcvs_layers(finds, module, cuda_version, tmp_path):
    with toy_mmcv.on_path(tmp_path, cuda_version), install():
        import_module("spconv.pytorch")
        assert finds(module, "spconv") == (cuda_version is None)
        assert finds("pcdet.utils", "spconv")


def test_pytorch_geometric_keeps_its_own_scatters(finds):
    finders = list(sys.meta_path)
    with install():
        assert not finds("torch_geometric.typing", "torch_scatter")
        assert finds("pcdet.utils", "torch_scatter")
    assert sys.meta_path == finders
