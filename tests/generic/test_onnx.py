"""Each operator exports to standard ONNX operators with eager's results, or says that it cannot."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import voxops
from onnx_export import Calls, Exported, each_exporter, quiet_exporter
from records import RECORDS, assert_same_bits, grown, variants_of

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
    other = record.sample(variant=variant, sizes=free, edge_cases=record.exports_to_onnx, seed=1)
    function = example.bind(record.function)
    try:
        exported = Exported(function, example.tensors, other.tensors, dynamo)
    except Exception as error:
        if record.exports_to_onnx:
            raise
        assert refusal_in(error) == (  # noqa: PT017
            f"{record.name} has no form in standard ONNX operators,"
            " so call it outside the exported model"
        )
        return
    for tensors in (example.tensors, other.tensors):
        record.assert_close((exported(*tensors), []), (function(*tensors), []))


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
