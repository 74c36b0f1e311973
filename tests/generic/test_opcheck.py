"""`torch.library.opcheck` of every call that a record makes, in its backward pass too."""

import pytest
import torch
from torch.utils import _pytree as pytree

import support as s
from records import each_record, each_variant, operator_calls, variants_of, with_fewer_gradients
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
    # Tracing a second derivative can take many seconds, so only the first variants have it.
    second_order = variant in variants_of(record)[:2]
    for op, args in calls_of(record, record.sample(variant=variant)):
        if not second_order and op.name() != f"voxops::{record.name}":
            args = pytree.tree_map_only(torch.Tensor, torch.Tensor.detach, args)
        torch.library.opcheck(op, args)


@pytest.mark.exhaustive
@each_record
def test_every_check_with_other_strides_and_fewer_gradients(record):
    sample = record.sample().map(s.channels_last)
    for each in (sample, *with_fewer_gradients(sample)):
        for op, args in calls_of(record, each):
            torch.library.opcheck(op, args)
