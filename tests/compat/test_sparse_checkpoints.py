"""Weights that spconv 1, spconv 2 or mmcv trained mean the same in each stand-in."""

from pathlib import Path

import pytest
import torch

import dense_layers as dense
import spconv_network
from dense_layers import BATCH, assert_rows, random_rows
from voxops.compat import mx_driving
from voxops.compat.spconv import constants
from voxops.compat.spconv import pytorch as spconv

STORED = Path(__file__).parents[1] / "stored" / "spconv-2.3.8.pt"
AXES = {"KRSC": (0, 2, 3, 4, 1), "RSCK": (2, 3, 4, 1, 0), "RSKC": (2, 3, 4, 0, 1)}


def test_what_spconv_wrote_loads_and_gives_what_it_gave():
    stored, network = torch.load(STORED), spconv_network.build(spconv)
    network.load_state_dict(stored["state_dict"])
    results = spconv_network.run(spconv, network, *stored["input"])
    torch.testing.assert_close(results, stored["results"])
    assert network[8].get_max_num_voxels() == len(results["layer 8"][1])


def test_a_seed_gives_spconvs_initial_weights():
    torch.manual_seed(0)
    weights = spconv_network.build(spconv).state_dict()
    torch.testing.assert_close(weights, torch.load(STORED)["state_dict"])


def saved_as(layout, weight, is_shortcut):
    """A 1x1 layer's matrix is (in, out) in memory, whatever its shape says."""
    saved = weight.permute(AXES[layout]).contiguous()
    return weight.flatten(1).T.reshape(saved.shape) if is_shortcut else saved


@pytest.fixture(params=["spconv", "mmcv", "mx_driving"])
def library(request, ops):
    """Makes a regular layer, and its input."""
    if request.param == "mmcv":
        return (
            lambda *sizes: ops.SparseConvolution(*sizes[:3], stride=[sizes[3]] * 3),
            ops.SparseConvTensor,
        )
    module = spconv if request.param == "spconv" else mx_driving
    return module.SparseConv3d, module.SparseConvTensor


@pytest.mark.parametrize("layout", ["KRSC", "RSCK"])
@pytest.mark.parametrize(("channels", "kernel"), [(3, (3, 1, 2)), (4, (3, 3, 3)), (4, (1, 1, 1))])
def test_each_library_loads_both_layouts(library, layout, channels, kernel):
    make_layer, make_tensor = library
    rows, layer = random_rows(channels), make_layer(channels, 4, kernel, 1).double()
    weight, bias = torch.randn(4, channels, *kernel).double(), torch.randn(4).double()
    is_shortcut = max(kernel) == 1
    state = {"weight": saved_as(layout, weight, is_shortcut), "bias": bias}
    layer.load_state_dict(state)
    assert state["weight"].shape == weight.permute(AXES[layout]).shape
    if is_shortcut:  # which all three read as (in, out), and mmcv multiplies by itself
        assert torch.equal(layer.weight.view(channels, 4), weight.flatten(1).T)
    else:
        assert_rows(layer(make_tensor(*rows, BATCH)), dense.regular(rows, weight, bias))


@pytest.mark.parametrize("layout", AXES)
@pytest.mark.parametrize(("kernel", "stride"), [(3, 1), (1, 1), (1, 2)])
def test_a_stated_layout_settles_what_shapes_cannot(layout, kernel, stride, monkeypatch):
    monkeypatch.setattr(constants, "SAVED_WEIGHT_LAYOUT", layout)
    rows, layer = random_rows(), spconv.SparseConv3d(3, 3, kernel, stride, bias=False).double()
    weight = torch.randn(3, 3, *[kernel] * 3).double()
    layer.load_state_dict({"weight": saved_as(layout, weight, kernel == stride == 1)})
    output = layer(spconv.SparseConvTensor(*rows, BATCH))
    torch.testing.assert_close(
        output.dense(), dense.on_grid(dense.regular(rows, weight, None, stride))
    )


def test_a_weight_of_no_known_layout_is_reported():
    with pytest.raises(RuntimeError, match="size mismatch for weight"):
        spconv.SubMConv3d(4, 5, 3, bias=False).load_state_dict(
            {"weight": torch.ones(3, 3, 3, 5, 4)}
        )


@pytest.fixture
def under_mmdet3d(monkeypatch):
    """Its loader moves the last axis to the front, unless the checkpoint's module is version 2."""

    def load(layer, state_dict, prefix, metadata, *_):
        weight = state_dict[f"{prefix}weight"]
        layer.weight.data.copy_(weight if metadata.get("version") == 2 else weight.movedim(-1, 0))

    monkeypatch.setattr(spconv.SparseModule, "_version", 2)
    monkeypatch.setattr(spconv.SparseModule, "_load_from_state_dict", load)


@pytest.mark.usefixtures("under_mmdet3d")
@pytest.mark.parametrize("kernel", [1, 3])
def test_mmdet3ds_loader_takes_mmcvs_weights_and_its_own(kernel):
    """With 3 channels and a kernel of 3, only the version tells them apart."""
    rows, weight = random_rows(), torch.randn(3, 3, *[kernel] * 3).double()
    first, second = (spconv.SubMConv3d(3, 3, kernel, bias=False).double() for _ in range(2))
    first.load_state_dict({"weight": saved_as("RSCK", weight, kernel == 1)})
    second.load_state_dict(first.state_dict())
    assert_rows(second(spconv.SparseConvTensor(*rows, BATCH)), dense.submanifold(rows, weight))
