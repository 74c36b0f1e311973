"""Parameters and comparisons for the tests that loop over the operators' records."""

import itertools
from dataclasses import replace

import pytest
import torch
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

import support as s
from voxops._records import all_records

RECORDS = all_records()


def each_record_with(condition):
    records = [record for record in RECORDS if condition(record)]
    return pytest.mark.parametrize("record", records, ids=lambda record: record.name)


each_record = each_record_with(lambda record: True)
each_differentiable = each_record_with(lambda record: record.differentiable)


def variants_of(record):
    return [{}, *record.variants]


def each_variant_with(condition, slow=False):
    """With `slow`, only the default variant is in the quick run."""
    cases = [
        pytest.param(
            record,
            variant,
            id="-".join(map(str, (record.name, *variant.values()))),
            marks=[pytest.mark.exhaustive] if slow and variant else [],
        )
        for record in RECORDS
        if condition(record)
        for variant in variants_of(record)
    ]
    return pytest.mark.parametrize(("record", "variant"), cases)


each_variant = each_variant_with(lambda record: True)


def with_fewer_gradients(sample):
    """The sample with each smaller, non-empty choice of differentiable arguments."""
    names = sample.differentiable
    for count in range(1, len(names)):
        for chosen in itertools.combinations(names, count):
            yield replace(sample, differentiable=chosen)


def grown(record):
    """Sizes that all differ from the defaults."""
    return {name: size + 3 for name, size in record.sizes.items()}


def assert_same_bits(actual, expected):
    """Of nested lists of tensors. A plan also holds its sizes."""
    for a, e in zip(pytree.tree_leaves(actual), pytree.tree_leaves(expected), strict=True):
        if torch.is_tensor(e):
            s.assert_same_bits(a, e)
        else:
            assert (type(a), a) == (type(e), e)


def operator_calls(job, copied=True):
    """Each call of a `torch.ops.voxops` operator that `job` makes, as (operator, arguments)."""
    calls = []

    def snapshot(tensor):
        return tensor.detach().clone().requires_grad_(tensor.requires_grad)

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            if op.namespace == "voxops":
                calls.append((op, args))
            return op(*args, **kwargs or {})

    with Recorder():
        job()
    if not copied:
        return calls
    return [(op, pytree.tree_map_only(torch.Tensor, snapshot, args)) for op, args in calls]
