"""torch.compile, torch.export and modes, for every operator."""

import pytest
import torch
from torch.fx.experimental import _config as shape_config
from torch.utils._python_dispatch import TorchDispatchMode

import voxops
from records import each_record, grown
from voxops import reference
from voxops._records.sample import differentiate

BACKENDS = ["aot_eager", pytest.param("inductor", marks=pytest.mark.exhaustive)]


@pytest.fixture(autouse=True)
def _fresh_compiler():
    """Sizes that happen to be equal in a sample must not be taken to be equal always."""
    torch.compiler.reset()
    with shape_config.patch(use_duck_shape=False):
        yield


@each_record
@pytest.mark.parametrize("backend", BACKENDS)
def test_compile_makes_one_graph_for_every_size(record, backend):
    if backend == "inductor" and record.sized_by_data:
        pytest.skip("Inductor fails on results whose size depends on the data")
    first, second = record.sample(), record.sample(sizes=grown(record))
    ours, specified = first.bind(record.function), first.bind(record.reference)
    compiled = torch.compile(ours, fullgraph=True, dynamic=True, backend=backend)
    for stance, sample in (("default", first), ("fail_on_recompile", second)):
        with torch.compiler.set_stance(stance):
            actual = differentiate(compiled, sample.leaves())
        record.assert_close(actual, differentiate(specified, sample.leaves()))


def test_compile_keeps_writes_to_out():
    volume = torch.randn(2, 3, 4, 5, 6)
    grad, indices = voxops.adaptive_max_pool3d(volume, 2, True)
    out = torch.empty_like(volume)
    backward = torch.compile(
        voxops.adaptive_max_pool3d_backward, fullgraph=True, dynamic=True, backend="aot_eager"
    )
    backward(grad, volume, indices, out=out)
    assert torch.equal(out, reference.adaptive_max_pool3d_backward(grad, volume, indices))


class Calls(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, tensors):
        return self.function(*tensors)


@each_record
@pytest.mark.parametrize("strict", [False, pytest.param(True, marks=pytest.mark.exhaustive)])
def test_export_keeps_sizes_free_and_survives_saving(record, strict, tmp_path):
    first, second = record.sample(), record.sample(sizes=grown(record))
    free = [
        {axis: torch.export.Dim.DYNAMIC for axis in range(a.ndim) if a.shape[axis] != b.shape[axis]}
        for a, b in zip(first.tensors, second.tensors, strict=True)
    ]
    model = Calls(first.bind(record.function))
    program = torch.export.export(model, (first.tensors,), dynamic_shapes=[free], strict=strict)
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
