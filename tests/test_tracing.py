"""torch.compile, torch.export, function transforms and modes."""

from functools import partial
from pathlib import Path

import pytest
import torch
from torch.autograd import forward_ad
from torch.utils._python_dispatch import TorchDispatchMode

import voxops
from model import Model, every_operator, loss_of, on_one_scan, results_and_gradients, scene
from voxops import reference

specified = partial(every_operator, ops=reference)


def test_compile_makes_one_graph_for_every_size():
    compiled = torch.compile(every_operator, fullgraph=True, dynamic=True)
    for stance, sizes in (("default", (2, 90, 5, 9)), ("fail_on_recompile", (6, 71, 11, 8))):
        inputs = scene(*sizes)
        with torch.compiler.set_stance(stance):
            actual = results_and_gradients(compiled, inputs)
        torch.testing.assert_close(actual, results_and_gradients(specified, inputs))


def test_compile_takes_sizes_from_the_data():
    compiled = torch.compile(on_one_scan, fullgraph=True, dynamic=True, backend="aot_eager")
    for stance, sizes in (("default", (2, 90, 5, 9)), ("fail_on_recompile", (6, 23, 11, 30))):
        inputs = scene(*sizes)
        with torch.compiler.set_stance(stance):
            actual = results_and_gradients(compiled, inputs)
        expected = results_and_gradients(partial(on_one_scan, ops=reference), inputs)
        torch.testing.assert_close(actual, expected)


def test_compile_keeps_writes_to_out():
    volume = torch.randn(2, 3, 4, 5, 6)
    grad, indices = voxops.adaptive_max_pool3d(volume, 2, True)
    out = torch.empty_like(volume)
    backward = torch.compile(
        voxops.adaptive_max_pool3d_backward, fullgraph=True, dynamic=True, backend="aot_eager"
    )
    backward(grad, volume, indices, out=out)
    assert torch.equal(out, reference.adaptive_max_pool3d_backward(grad, volume, indices))


@pytest.mark.parametrize("strict", [False, True])
def test_export_keeps_sizes_free_and_survives_saving(strict, tmp_path):
    model, free = Model(), torch.export.Dim.DYNAMIC
    shapes = [{0: free, 1: free}] * 5
    shapes[2] = {0: free, 3: free}
    program = torch.export.export(model, scene(), dynamic_shapes=shapes, strict=strict)
    assert "voxops.grid_sample3d" in str(program.graph)
    torch.export.save(program, tmp_path / "model.pt2")
    inputs = scene(batches=3, points=90, boxes=4)
    loaded = torch.export.load(tmp_path / "model.pt2").module()
    torch.testing.assert_close(loaded(*inputs), model(*inputs))


@pytest.mark.parametrize(
    "axes", [(0, 0, 0, 0, 0), (None, 2, None, None, None), (1, None, 0, None, 3)]
)
def test_vmap_equals_a_loop(axes):
    scenes = [scene() for _ in range(3)]
    scenes = [
        [
            t if axis is not None else first
            for t, first, axis in zip(s, scenes[0], axes, strict=True)
        ]
        for s in scenes
    ]
    stacked = [
        group[0] if axis is None else torch.stack(group, axis)
        for group, axis in zip(zip(*scenes, strict=True), axes, strict=True)
    ]

    def loop(*inputs):
        picks = [
            [t if a is None else t.select(a, i) for t, a in zip(inputs, axes, strict=True)]
            for i in range(3)
        ]
        return [torch.stack(group) for group in zip(*(specified(*p) for p in picks), strict=True)]

    torch.testing.assert_close(
        results_and_gradients(torch.vmap(every_operator, axes), stacked),
        results_and_gradients(loop, stacked),
    )


def test_vmap_of_operators_without_a_batch_axis():
    points, boxes = scene()[3:]
    for iou in (voxops.box_iou_bev, voxops.box_iou3d):
        each = torch.stack([iou(own, boxes[0]) for own in boxes])
        assert torch.equal(torch.vmap(iou, (1, None))(boxes.transpose(0, 1), boxes[0]), each)
    with pytest.raises(NotImplementedError, match=r"^nms_bev: vmap needs results of one size"):
        torch.vmap(lambda own: voxops.nms_bev(own, own[:, 0], 0.5))(boxes)
    with pytest.raises(NotImplementedError, match=r"^voxelize: vmap needs results of one size"):
        torch.vmap(lambda own: voxops.voxelize(own, (1, 1, 1), (0, 0, 0, 4, 4, 4), 2, 9))(points)


def test_per_sample_gradients():
    scenes = [scene() for _ in range(3)]
    gradients = torch.func.grad(lambda *inputs: loss_of(every_operator(*inputs)), (1, 2, 3))
    actual = torch.vmap(gradients)(*map(torch.stack, zip(*scenes, strict=True)))
    each = [results_and_gradients(specified, inputs)[-3:] for inputs in scenes]
    torch.testing.assert_close(actual, [torch.stack(group) for group in zip(*each, strict=True)])


def test_forward_mode_is_refused_rather_than_zero():
    volume = torch.randn(1, 2, 3, 3, 3)
    pool = partial(voxops.adaptive_max_pool3d, output_size=2)
    with pytest.raises(NotImplementedError, match="forward-mode"):
        torch.func.jvp(pool, (volume,), (volume,))
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="forward-mode"):
        pool(forward_ad.make_dual(volume, volume))
    with pytest.raises(NotImplementedError, match="forward-mode"):
        torch.func.jvp(
            lambda v: torch.ops.voxops.adaptive_max_pool3d(v, [2] * 3)[0], (volume,), (volume,)
        )


def test_inference_mode():
    with torch.inference_mode():
        inputs = scene()
        results = every_operator(*inputs)
        torch.testing.assert_close(results, specified(*inputs))
        out = torch.empty_like(results[1])
        indices = torch.zeros_like(results[0], dtype=torch.int64)
        voxops.adaptive_max_pool3d_backward(results[0], out, indices, out=out)
    assert all(result.is_inference() for result in results)
    torch.testing.assert_close(out[..., 0, 0, 0], results[0].sum((2, 3, 4)))


def test_a_training_step_under_autocast():
    model = Model()
    with torch.autocast("cpu", torch.bfloat16):
        results = model(*scene())
    loss_of(results).backward()
    wide = torch.float32
    floats = [r.dtype for r in results if r.is_floating_point()]
    assert floats == [wide, wide, torch.bfloat16, wide, torch.bfloat16]
    assert all(p.grad.isfinite().all() and p.grad.any() for p in model.parameters())


def test_modes_and_the_profiler_see_calls_without_gradients():
    seen = []

    class Dispatches(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            seen.append(function)
            return function(*args, **kwargs or {})

    class Functions(torch.overrides.TorchFunctionMode):
        __torch_function__ = Dispatches.__torch_dispatch__

    volume = torch.randn(1, 2, 3, 3, 3)
    for mode in (Dispatches, Functions):
        with mode():
            voxops.adaptive_max_pool3d(volume, 2)
    assert seen.count(torch.ops.voxops.adaptive_max_pool3d.default) == 2
    with torch.autograd.profiler.profile() as profile:
        voxops.adaptive_max_pool3d(volume, 2)
    assert "voxops::adaptive_max_pool3d" in {event.name for event in profile.function_events}


def test_saved_programs_keep_their_schemas():
    registered = {str(schema) for schema in torch._C._jit_get_all_schemas()}
    assert set(Path(__file__).with_name("schemas.txt").read_text().splitlines()) <= registered


def test_a_lazily_negated_view_is_negated():
    volume = torch.randn(1, 2, 3, 3, 3, dtype=torch.complex64).conj().imag
    assert volume.is_neg()
    assert torch.equal(voxops.adaptive_max_pool3d(volume, 1).flatten(), volume.amax((2, 3, 4))[0])
