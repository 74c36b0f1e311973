"""torch.compile, torch.export and modes, for every operator."""

import itertools
from functools import partial
from pathlib import Path

import pytest
import torch
from torch._dynamo import config as dynamo_config
from torch._dynamo import convert_frame
from torch._functorch import config as functorch_config
from torch._inductor import config as inductor_config
from torch.fx.experimental import _config as shape_config
from torch.utils._python_dispatch import TorchDispatchMode

import voxops
from onnx_export import Calls, as_dynamic_shapes, differing_axes
from records import RECORDS, each_record, each_record_with, grown, operator_calls
from voxops import reference
from voxops._records.inputs import random_boxes
from voxops._records.sample import differentiate, upstream_gradient


@pytest.fixture(autouse=True)
def _fresh_compiler():
    """Sizes that happen to be equal in a sample must not be taken to be equal always. Nor may a
    cached graph stand in for a backward formula or a fake kernel that has changed."""
    torch.compiler.reset()
    with (
        shape_config.patch(use_duck_shape=False),
        inductor_config.patch(fx_graph_cache=False, compile_threads=1),
        inductor_config.patch({"cpp.vec_isa_ok": False}),  # vector code is slow to compile
        functorch_config.patch(enable_autograd_cache=False),
    ):
        yield


def assert_compile_together(records, stance, **options):
    """Inductor's results and gradients, at two sizes. `stance` is for the second."""
    firsts = [record.sample() for record in records]
    seconds = [record.sample(sizes=grown(record)) for record in records]
    functions = [first.bind(record.function) for first, record in zip(firsts, records, strict=True)]

    @torch.compile(**options)
    def compiled(groups):
        return [function(*group) for function, group in zip(functions, groups, strict=True)]

    for mode, samples in (("default", firsts), (stance, seconds)):
        groups = [sample.leaves() for sample in samples]
        with torch.compiler.set_stance(mode):
            results = compiled(groups)
        outputs = [result for group in results for result in group if result.requires_grad]
        torch.autograd.backward(outputs, [upstream_gradient(output) for output in outputs])
        for record, first, leaves, ours in zip(records, firsts, groups, results, strict=True):
            actual = [r.detach() for r in ours], [t.grad for t in leaves if t.requires_grad]
            record.assert_close(actual, differentiate(first.bind(record.reference), leaves))


def test_compile_makes_one_graph_of_all_operators_for_every_size():
    with dynamo_config.patch(specialize_float=True):  # saves tracing it all a second time
        assert_compile_together(RECORDS, "fail_on_recompile", fullgraph=True, dynamic=True)


@each_record_with(lambda record: record.sized_by_data)
def test_compile_with_default_options_takes_results_sized_by_data(record):
    """There the graph breaks."""
    assert_compile_together([record], "default")


@pytest.mark.exhaustive
@each_record
@pytest.mark.parametrize(
    "options", [{}, {"fullgraph": True}, {"fullgraph": True, "dynamic": True}], ids=str
)
def test_compile_takes_each_operator_alone(record, options):
    stance = "fail_on_recompile" if "dynamic" in options else "default"
    assert_compile_together([record], stance, **options)


@pytest.mark.exhaustive
@pytest.mark.parametrize("fullgraph", [False, True])
def test_compile_computes_with_results_sized_by_data(fullgraph):
    def detect(boxes, scores):
        kept = voxops.nms_bev(boxes, scores, 0.1)
        voxels, _, counts = voxops.voxelize(boxes[kept], (2, 2, 2), (0, 0, 0, 6, 6, 6), 3, 99)
        return [voxels.sum(1) / counts[:, None], kept]

    compiled = torch.compile(detect, fullgraph=fullgraph)
    for count in (50, 60):
        leaves = random_boxes(count).requires_grad_(), torch.rand(count)
        torch.testing.assert_close(differentiate(compiled, leaves), differentiate(detect, leaves))


@each_record
def test_dynamo_stays_out_of_kernels_and_backward_formulas(record):
    """After a graph break, Dynamo is offered each frame that starts."""

    @torch.compiler.disable(recursive=False)
    def uncompiled(op, args):
        results = op(*args)
        first = results[0] if isinstance(results, tuple) else results
        if first is not None and first.requires_grad:
            first.sum().backward()

    compiled = torch.compile(lambda op, args: uncompiled(op, args), backend="eager")
    calls = operator_calls(partial(record.sample().evaluate, record.function))
    for (op, args), autocast in itertools.product(calls, [False, True]):
        with torch.autocast("cpu", enabled=autocast and op.name() == f"voxops::{record.name}"):
            compiled(op, args)
    traced = {Path(code().co_filename) for code in convert_frame.input_codes.seen if code()}
    assert Path(__file__) in traced
    assert [path for path in traced if path.is_relative_to(Path(voxops.__file__).parent)] == []


def test_compile_keeps_writes_to_out():
    volume = torch.randn(2, 3, 4, 5, 6)
    grad, indices = voxops.adaptive_max_pool3d(volume, 2, True)
    out = torch.empty_like(volume)
    backward = torch.compile(
        voxops.adaptive_max_pool3d_backward, fullgraph=True, dynamic=True, backend="aot_eager"
    )
    backward(grad, volume, indices, out=out)
    assert torch.equal(out, reference.adaptive_max_pool3d_backward(grad, volume, indices))


@each_record
@pytest.mark.parametrize("strict", [False, pytest.param(True, marks=pytest.mark.exhaustive)])
def test_export_keeps_sizes_free_and_survives_saving(record, strict, tmp_path):
    first, second = record.sample(), record.sample(sizes=grown(record))
    free = as_dynamic_shapes(differing_axes(first.tensors, second.tensors))
    model = Calls(first.bind(record.function))
    program = torch.export.export(model, (first.tensors,), dynamic_shapes=free, strict=strict)
    assert f"voxops.{record.name}" in str(program.graph)
    torch.export.save(program, tmp_path / "model.pt2")
    loaded = torch.export.load(tmp_path / "model.pt2").module()
    torch.testing.assert_close(loaded(second.tensors), model(second.tensors), rtol=0, atol=0)


@each_record
def test_modes_and_the_profiler_see_calls_without_gradients(record):
    seen = []

    class Dispatches(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            seen.append(function)
            return function(*args, **kwargs or {})

    class Functions(torch.overrides.TorchFunctionMode):
        __torch_function__ = Dispatches.__torch_dispatch__

    arguments = record.sample().arguments
    for mode in (Dispatches, Functions):
        with mode():
            record.function(**arguments)
    assert seen.count(getattr(torch.ops.voxops, record.name).default) == 2
    with torch.autograd.profiler.profile() as profile:
        record.function(**arguments)
    assert f"voxops::{record.name}" in {event.name for event in profile.function_events}
