"""`torch.library.opcheck` of every call that a record makes, in its backward pass too."""

import pytest
import torch

import support as s
from records import each_record, each_variant, operator_calls, with_fewer_gradients
from voxops._records.sample import upstream_gradient


def calls_of(record, sample):
    def train():
        leaves = sample.leaves()
        outputs = [r for r in sample.bind(record.function)(*leaves) if r.requires_grad]
        if outputs:
            upstream = [upstream_gradient(output).requires_grad_() for output in outputs]
            wanted = [leaf for leaf in leaves if leaf.requires_grad]
            torch.autograd.grad(outputs, wanted, upstream, create_graph=True)

    calls = operator_calls(train)
    assert calls
    return calls


@each_record
def test_schema_autograd_and_fake_kernel(record):
    checks = "test_schema", "test_autograd_registration", "test_faketensor"
    for op, args in calls_of(record, record.sample()):
        torch.library.opcheck(op, args, test_utils=checks)


@pytest.mark.exhaustive
@each_variant
def test_every_check_of_every_variant(record, variant):
    for op, args in calls_of(record, record.sample(variant=variant)):
        torch.library.opcheck(op, args)


@pytest.mark.exhaustive
@each_record
def test_every_check_with_other_strides_and_fewer_gradients(record):
    sample = record.sample().map(s.channels_last)
    for each in (sample, *with_fewer_gradients(sample)):
        for op, args in calls_of(record, each):
            torch.library.opcheck(op, args)
