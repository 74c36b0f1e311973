"""Each operator exports to standard ONNX operators with eager's results, or says that it cannot."""

import io
import itertools
import math
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import torch
import torch.nn.functional as F

import support as s
import voxops
from grids import coords_around
from onnx_export import Calls, Exported, each_exporter, quiet_exporter
from records import RECORDS, assert_same_bits, each_record_with, grown, variants_of

pytestmark = quiet_exporter


def refusal_in(error):
    """Dynamo's exporter wraps each error in its own, which ends with the first one's text."""
    cause = error.__cause__ or error
    assert type(cause) is NotImplementedError
    assert str(cause) in str(error)[-300:]
    return str(cause)


def each_export():
    """Dynamo's exporter is slow, so the quick run gives it no variants, and few refusals."""
    for record in RECORDS:
        for index, variant in enumerate(variants_of(record)):
            for dynamo, exporter in ((True, "dynamo"), (False, "torchscript")):
                if dynamo:
                    slow = index > 0 or not (record.exports_to_onnx or record.sized_by_data)
                else:
                    slow = variant.get("mode") == "bicubic"
                yield pytest.param(
                    record,
                    variant,
                    dynamo,
                    id="-".join((record.name, str(index), exporter)),
                    marks=[pytest.mark.exhaustive] if slow else [],
                )


@pytest.mark.parametrize(("record", "variant", "dynamo"), list(each_export()))
def test_an_operator_exports_or_says_that_it_cannot(record, variant, dynamo):
    free = {name: size for name, size in grown(record).items() if name not in record.fixed_in_onnx}
    example = record.sample(variant=variant)
    other = record.sample(variant=variant, sizes=free, edge_cases=True, seed=1)
    function = example.bind(record.function)
    if not record.exports_to_onnx:
        with pytest.raises((NotImplementedError, torch.onnx.OnnxExporterError)) as raised:
            Exported(function, example.tensors, other.tensors, dynamo)
        assert refusal_in(raised.value) == (
            f"{record.name} has no form in standard ONNX operators,"
            " so call it outside the exported model"
        )
        return
    exported = Exported(function, example.tensors, other.tensors, dynamo)
    for tensors in (example.tensors, other.tensors):
        record.assert_close((exported(*tensors), []), (function(*tensors), []))


def assert_exports(function, example, other, dynamo):
    exported = Exported(function, example, other, dynamo)
    torch.testing.assert_close(exported(*other), function(*other))
    return exported


@each_exporter
def test_a_camera_model_exports_without_a_sort(dynamo):
    def frustum(batch, width):
        coords = coords_around((5, 4, 2), batch, 2, 6, 3, width).int()
        return torch.randn(batch, 2, 6, 3, width), torch.randn(batch, 2, 7, 3, width), coords

    def lift(depth, context, coords, plan=None):
        plan = plan or voxops.splat_plan(coords, (5, 4, 2))
        return [voxops.lift_splat(depth.softmax(2), context, plan)]

    assert "TopK" not in assert_exports(lift, frustum(2, 4), frustum(3, 9), dynamo).operators
    *factors, coords = frustum(1, 4)
    with_plan = partial(lift, coords=None, plan=voxops.splat_plan(coords, (5, 4, 2)))
    assert_exports(with_plan, factors, frustum(1, 4)[:2], dynamo)


@each_exporter
@each_record_with(lambda record: record.name in ("voxel_pool", "lift_splat"))
def test_the_runtimes_threads_lose_no_term_of_a_sum(record, dynamo):
    example, large = record.sample(), record.sample(sizes=record.large)
    function = example.bind(record.function)
    exported = Exported(function, example.tensors, large.tensors, dynamo)
    record.assert_close((exported(*large.tensors), []), (function(*large.tensors), []))


@each_exporter
def test_pooling_follows_windows_that_change_with_the_volume(dynamo):
    def pool(volume):
        return [*voxops.adaptive_max_pool3d(volume, (1, 4, 3), True)]

    exported = Exported(pool, [torch.randn(2, 3, 8, 6)], [torch.randn(3, 4, 9, 7)], dynamo)
    for height, width in itertools.product(range(1, 13), repeat=2):
        volume = s.sprinkled(torch.randn(2, 2, height, width).round(), s.NON_FINITE, 0.1)
        volume[0, :, :4] = -math.inf
        assert_same_bits(exported(volume), F.adaptive_max_pool3d(volume, (1, 4, 3), True))


def test_gathers_of_one_cloud_read_zero_out_of_range():
    def gather(features, indices, weights):
        grouped = voxops.group_points(features, indices)
        return [grouped, voxops.interpolate_points(features, indices, weights)]

    features, indices, weights = torch.randn(3, 5), torch.tensor([[4, 0]]).int(), torch.rand(1, 2)
    exported = assert_exports(gather, *[(features, indices, weights)] * 2, dynamo=False)
    results = exported(features, torch.tensor([[-1, 5]]).int(), weights)
    assert not any(result.any() for result in results)


@each_record_with(lambda record: record.exports_to_onnx)
def test_a_half_type_is_rounded_once(record):
    sample = record.sample(torch.float16)
    function = sample.bind(record.function)
    exported = Exported(function, sample.tensors, sample.tensors, dynamo=False)
    record.assert_close((exported(*sample.tensors), []), (function(*sample.tensors), []))


def test_an_opset_whose_scatter_cannot_add_is_refused():
    model = Calls(lambda *inputs: voxops.voxel_pool(*inputs, (1, 1, 1)))
    inputs = [torch.zeros(1, 2, 3).int(), torch.ones(1, 2, 1)]
    with pytest.raises(ValueError, match=r"^voxel_pool needs .* of 16 or more, got 15$"):
        torch.onnx.export(model, (inputs,), io.BytesIO(), opset_version=15, dynamo=False)


def test_a_program_is_refused_with_advice():
    model, inputs = Calls(voxops.grid_sample3d), [torch.rand(1, 2, 3, 3, 3)] * 2
    program = torch.export.export(model, (inputs,))
    with pytest.raises(Exception, match="grid_sample3d exports to ONNX only from a module"):
        torch.onnx.export(program, verbose=False)


@each_exporter
def test_other_threads_are_not_refused_during_an_export(dynamo):
    points, seen = torch.rand(1, 9, 3, requires_grad=True), []

    def model(x):
        with ThreadPoolExecutor(1) as pool:
            seen.append(pool.submit(voxops.furthest_point_sample, points, 4).result())
        return x + 1

    Exported(model, [torch.ones(2)], [torch.ones(2)], dynamo)
    assert_same_bits(seen[0], voxops.furthest_point_sample(points, 4))
