"""transformers' and MMDetection's models with deformable attention, unedited, on random weights."""

import json
from pathlib import Path

import pytest

from voxops.compat._transformers.patching import MODELS

HERE = Path(__file__).parent
PACKAGES = ["transformers", "timm", "mmcv-lite==2.1.0", "mmdet==3.3.0"]
LAYERS = {"deformable_detr": 12, "rt_detr_v2": 6, "mask2former": 6, "dino": 12}  # of attention


@pytest.fixture(scope="module")
def libraries(shared_environment, wheel):
    shared_environment.install(wheel, *PACKAGES)
    return shared_environment


def report_of(environment, script, *arguments):
    printed = environment.run(HERE / script, *arguments)
    print(printed)
    return json.loads(printed.splitlines()[-1])


def test_every_model_of_the_newest_transformers_is_reached(libraries):
    report = report_of(libraries, "transformers_forms.py")
    assert sorted(report) == MODELS
    assert all(difference < 1e-5 and calls > 0 for difference, calls in report.values())


@pytest.mark.parametrize("model", LAYERS)
def test_outputs_and_gradients_are_the_same(libraries, model):
    report = report_of(libraries, "deformable_models.py", "compare", model)
    assert report["kernel calls"] == {"stock": [0, 0], "voxops": [LAYERS[model]] * 2}
    assert max(report["float64"].values()) < 1e-12
    assert report["float32"]["outputs"] < 1e-5
    # One rounding can move a ReLU or a sample across a kink, so gradients differ by far more. So do
    # stock PyTorch's own, between float32 and float64, which the report gives too.
    assert max(report["float32"].values()) < 0.02


@pytest.mark.parametrize("model", LAYERS)
def test_time_and_memory_are_reported(libraries, model):
    report = report_of(libraries, "deformable_models.py", "measure", model)
    assert len(report) == 4


def test_a_model_compiles_whole_and_exports_without_voxops(libraries):
    code = """
import torch, transformers, voxops
backbone = transformers.RTDetrResNetConfig(depths=[1] * 4, out_indices=[2, 3, 4])
config = transformers.DFineConfig(backbone_config=backbone, decoder_layers=1, num_queries=9)
model, image = transformers.DFineModel(config).eval(), torch.randn(1, 3, 64, 96)
expected, graphs = model(image).last_hidden_state, []
def backend(graph, _):
    graphs.append(graph)
    return graph
with voxops.compat.install():
    compiled = torch.compile(model, fullgraph=True, backend=backend)
    torch.testing.assert_close(compiled(image).last_hidden_state, expected)
    graphs.append(torch.export.export(model, (image,)).graph_module)
print(*("ops.voxops" in graph.code for graph in graphs))
"""
    assert libraries.run("-c", code).split() == ["True", "False"]


def test_mmcvs_convolutions_match_torchvisions(libraries):
    code = """
import torch, torchvision, voxops
voxops.compat.install()
from mmcv.ops import DeformConv2dPack, ModulatedDeformConv2dPack
from mmdet.models.necks import DyHead
torch.manual_seed(0)
for pack in (DeformConv2dPack, ModulatedDeformConv2dPack):
    layer = pack(8, 6, 3, stride=2, padding=1, groups=2, deform_groups=4).double()
    image = torch.randn(3, 8, 9, 12).double().requires_grad_()
    leaves = [image, *(torch.nn.init.normal_(p, std=0.3) for p in layer.parameters())]
    maps = layer.conv_offset(image)
    mask, bias = (maps[:, 72:].sigmoid(), layer.bias) if maps.shape[1] > 72 else (None, None)
    theirs = torchvision.ops.deform_conv2d(image, maps[:, :72], layer.weight, bias, 2, 1, 1, mask)
    results = [(y, *torch.autograd.grad(y.sin().sum(), leaves)) for y in (layer(image), theirs)]
    torch.testing.assert_close(*results)
levels = DyHead(16, 16, num_blocks=1)([torch.randn(2, 16, size, size) for size in (8, 4)])
print(*(level.shape[3] for level in levels))
"""
    assert libraries.run("-c", code).split() == ["8", "4"]
