"""Every operator has a record, so that no generic test can miss it."""

import inspect
from functools import partial

import torch

import voxops
from records import RECORDS, each_record, operator_calls, variants_of
from voxops import reference


def public_operators():
    functions = {name for name in voxops.__all__ if inspect.isfunction(getattr(voxops, name))}
    return functions - {"accelerate"}


def test_every_public_operator_has_a_record():
    recorded = {record.function for record in RECORDS}
    assert {name for name in public_operators() if getattr(voxops, name) not in recorded} == set()


def test_every_public_operator_has_a_reference_with_its_parameters():
    assert set(reference.__all__) == public_operators()
    for name in reference.__all__:
        ours, theirs = (inspect.signature(getattr(module, name)) for module in (voxops, reference))
        assert [(p.name, p.kind, p.default) for p in ours.parameters.values()] == [
            (p.name, p.kind, p.default) for p in theirs.parameters.values()
        ]


def test_every_registered_operator_is_reached_by_a_record():
    registered = {s.name for s in torch._C._jit_get_all_schemas() if s.name.startswith("voxops::")}
    reached = {
        op.name()
        for record in RECORDS
        for variant in variants_of(record)
        for op, _ in operator_calls(
            partial(record.sample(variant=variant).evaluate, record.function)
        )
    }
    assert reached == registered


def test_names_are_distinct():
    assert len({record.name for record in RECORDS}) == len(RECORDS)


@each_record
def test_a_record_describes_its_operator(record):
    sample = record.sample()
    calls = operator_calls(partial(sample.evaluate, record.function))
    assert f"voxops::{record.name}" in {op.name() for op, _ in calls}
    named = {*record.differentiable, *record.geometry, *record.widened_by_autocast}
    assert {*named, *record.typed_as, *record.extra_columns} <= set(sample.arguments)
    assert {*record.large, *record.must_not_be_empty} <= set(record.sizes)


@each_record
def test_a_sample_is_repeatable_and_has_something_to_compare(record):
    state = torch.get_rng_state()
    sample = record.sample()
    assert torch.equal(torch.get_rng_state(), state)
    torch.testing.assert_close(sample.tensors, record.sample().tensors, rtol=0, atol=0)
    results, gradients = sample.evaluate(record.function)
    assert all(len(tensor.unique()) > 1 for tensor in (results[0], *gradients))
