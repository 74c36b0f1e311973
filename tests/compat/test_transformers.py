"""What `install()` does to transformers, in a package that is laid out like it."""

import copy
import pickle
import sys
from functools import partial
from importlib import import_module
from types import MethodType

import pytest
import torch
from torch._subclasses import FakeTensorMode

import deformable as d
from onnx_export import Exported, each_exporter, quiet_exporter
from voxops import accelerate
from voxops._runtime import HAS_CUDA
from voxops.compat import install

# Theirs all give -value, which is nothing like attention.
LAYER = """
class MultiScaleDeformableAttention(torch.nn.Module):
    def forward(self, value, value_spatial_shapes, value_spatial_shapes_list, level_start_index,
                sampling_locations, attention_weights, im2col_step{more}):
        return -value

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.attn = MultiScaleDeformableAttention()

    def forward(self, value, *samples):
        return self.attn(value, None, SHAPES, None, *samples, 64)
"""
FUNCTION = """
def multi_scale_deformable_attention(value, value_spatial_shapes, sampling_locations,
                                     attention_weights{more}):
    return -value

class Model(torch.nn.Module):
    def forward(self, value, *samples):
        return multi_scale_deformable_attention(value, SHAPES, *samples)
"""
V2 = """
def multi_scale_deformable_attention_v2(value, value_spatial_shapes, sampling_locations,
                                        attention_weights, num_points_list, method="default"{more}):
    return -value

class Model(torch.nn.Module):
    def forward(self, value, locations, weights, counts=(4, 4), **options):
        samples = locations.flatten(3, 4), weights.flatten(3)
        return self.core()(value, SHAPES, *samples, counts, **options)

    def core(self):
        return multi_scale_deformable_attention_v2
"""
HOLDER = """
class DFineMultiscaleDeformableAttention(Model):
    def __init__(self):
        super().__init__()
        self.ms_deformable_attn_core = multi_scale_deformable_attention_v2

    def core(self):
        return self.ms_deformable_attn_core

Model = DFineMultiscaleDeformableAttention
"""
SOURCES = {"rt_detr": LAYER, "mask2former": FUNCTION, "rt_detr_v2": V2, "d_fine": V2 + HOLDER}

each_form = pytest.mark.parametrize("name", SOURCES)


@pytest.fixture
def build(tmp_path, monkeypatch):
    """Imports a model's module, and builds the model. `more` is added to the signature."""

    def build(name, more=""):
        folder = tmp_path / "transformers" / "models" / name
        folder.mkdir(parents=True, exist_ok=True)
        (tmp_path / "transformers" / "__init__.py").touch()
        source = f"import torch\nSHAPES = {d.SHAPES}\n{SOURCES[name].format(more=more)}"
        (folder / f"modeling_{name}.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path)
        return import_module(f"transformers.models.{name}.modeling_{name}").Model()

    yield build
    for name in [name for name in sys.modules if name.partition(".")[0] == "transformers"]:
        del sys.modules[name]


def is_theirs(model, **options):
    inputs = d.attention_inputs()
    return torch.equal(model(*inputs, **options), -inputs[0])


@pytest.mark.skipif(not (HAS_CUDA and torch.backends.cuda.is_built()), reason="needs CUDA kernels")
def test_on_cuda_theirs_stays_unless_ours_is_asked_for(build):
    def is_ours():
        with FakeTensorMode():
            value, *samples = (torch.empty(t.shape, device="cuda") for t in inputs)
            return model(value, *samples).shape != value.shape

    model, inputs = build("mask2former"), d.attention_inputs()
    with install():
        assert not is_ours()
        with accelerate(cuda=True):
            assert is_ours()
        assert not is_ours()


@each_form
@pytest.mark.parametrize("built_first", [False, True])
def test_any_order_works_and_is_undone(build, name, built_first):
    models, finders = [build(name)] if built_first else [], list(sys.meta_path)
    with install():
        assert ("transformers" in sys.modules) == built_first
        models.append(build(name))
        models += [copy.deepcopy(models[0]), pickle.loads(pickle.dumps(models[0]))]
        for model in models:
            d.assert_same_with_gradients(model, d.attention, d.attention_inputs())
    assert all(is_theirs(model) for model in models)
    assert sys.meta_path == finders


@each_form
def test_a_changed_signature_is_left_alone(build, name):
    with install():
        assert is_theirs(build(name, more=", scale=1"))


def test_a_layers_own_kernel_stays(build):
    hub, holder = build("rt_detr"), build("d_fine")
    hub.attn.forward = MethodType(lambda self, value, *_: -value, hub.attn)
    with install():
        holder.ms_deformable_attn_core = lambda value, *_: -value
        assert is_theirs(hub)
        assert is_theirs(holder)


def test_levels_may_have_different_numbers_of_points(build):
    def maths(value, locations, weights):
        return d.attention(value, locations.flatten(3, 4), weights.flatten(3), counts=[3, 5])

    with install():
        model = partial(build("rt_detr_v2"), counts=[3, 5])
        d.assert_same_with_gradients(model, maths, d.attention_inputs())


def test_discrete_sampling_gives_locations_no_gradient(build):
    def nearest(images, at):
        return d.picked(images, at * torch.tensor(images.shape[:1:-1]) + 0.5)

    inputs = [tensor.requires_grad_() for tensor in d.attention_inputs()]
    with install():
        model = build("rt_detr_v2")
        output = model(*inputs, method="discrete")
        assert is_theirs(model, method="one that is yet to come")
    torch.testing.assert_close(output, d.attention(*inputs, nearest))
    output.sum().backward()
    assert [tensor.grad is None for tensor in inputs] == [False, True, False]


@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize("weights_type", [torch.bfloat16, torch.float32], ids=str)
@pytest.mark.parametrize(("method", "sample"), [("default", d.sampled), ("discrete", d.picked)])
def test_the_result_has_the_fallbacks_type(build, autocast, weights_type, method, sample):
    value, locations, weights = d.attention_inputs(torch.bfloat16)
    inputs = value, locations, weights.to(weights_type)
    with install(), torch.autocast("cpu", enabled=autocast):
        assert build("d_fine")(*inputs, method=method).dtype == d.attention(*inputs, sample).dtype


@pytest.mark.parametrize("name", ["rt_detr", "d_fine"])
def test_a_model_compiles_whole_and_follows_remove(build, name):
    whole = name != "d_fine" or torch.__version__ >= "2.16"
    model = torch.compile(build(name), fullgraph=whole, backend="eager")
    inputs = d.attention_inputs()
    torch.compiler.reset()
    with install():
        torch.testing.assert_close(model(*inputs), d.attention(*inputs))
    assert is_theirs(model)


def test_an_exported_program_keeps_their_operators(build):
    with install():
        program = torch.export.export(build("rt_detr"), tuple(d.attention_inputs()))
    assert is_theirs(program.module())


@each_exporter
@quiet_exporter
def test_an_onnx_model_keeps_their_operators(build, dynamo):
    inputs = d.attention_inputs()
    with install():
        assert Exported(build("mask2former"), inputs, inputs, dynamo).operators == {"Neg"}
