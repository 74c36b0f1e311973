"""The rules that every operator keeps: types, strides, threads and empty inputs."""

from functools import partial

import pytest
import torch

import support as s
from records import RECORDS, assert_same_bits, each_record, each_variant, variants_of
from voxops._records.sample import differentiate


@s.each_isa
@each_variant
def test_every_type_matches_the_reference(record, variant):
    types = [(dtype, False) for dtype in s.FLOATS] + [(dtype, True) for dtype in s.HALVES]
    for dtype, wide in types:
        sample = record.sample(dtype, variant=variant, wide_geometry=wide)
        record.assert_close(sample.evaluate(record.function), sample.evaluate(record.reference))


@s.each_isa
@each_variant
def test_edge_cases_match_the_reference(record, variant):
    sample = record.sample(variant=variant, edge_cases=True)
    record.assert_close(sample.evaluate(record.function), sample.evaluate(record.reference))


@each_record
def test_indices_are_taken_as_int32_too(record):
    sample = record.sample()
    narrow = sample.map(lambda tensor: tensor.int() if tensor.dtype == torch.int64 else tensor)
    assert_same_bits(narrow.evaluate(record.function), sample.evaluate(record.function))


LAYOUTS = {
    "channels_last": s.channels_last,
    "reversed": lambda tensor: s.stored_as(tensor, list(reversed(range(tensor.ndim)))),
    "spaced rows": lambda tensor: s.spaced(tensor, 0, 2, 1),
    "spaced columns": lambda tensor: s.spaced(tensor, tensor.ndim - 1, 3, 2),
}


@s.each_isa
@each_record
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=list(LAYOUTS))
def test_any_strides_give_the_same_bits(record, layout):
    sample = record.sample()
    actual = differentiate(sample.bind(record.function), sample.map(layout).leaves(), layout)
    assert_same_bits(actual, sample.evaluate(record.function))


@each_record
def test_inputs_are_left_unchanged(record):
    sample = record.sample()
    sample.evaluate(record.function)
    assert_same_bits(sample.tensors, record.sample().tensors)


@each_record
def test_bits_do_not_depend_on_threads(record):
    sample = record.sample(sizes=record.large, edge_cases=True)

    def job():
        results, gradients = sample.evaluate(record.function)
        return results + gradients

    s.assert_independent_of_threads(job)


@pytest.mark.parametrize(
    ("record", "size"),
    [pytest.param(r, size, id=f"{r.name}-{size}") for r in RECORDS for size in r.sizes],
)
def test_a_size_of_zero(record, size):
    for variant in variants_of(record):
        sample = record.sample(sizes={size: 0}, variant=variant)
        ours = partial(sample.evaluate, record.function)
        if size in record.must_not_be_empty:
            with pytest.raises(ValueError, match=r"^\w+: \w+ must "):
                ours()
        else:
            record.assert_close(ours(), sample.evaluate(record.reference))


@each_record
def test_a_lazily_negated_view_is_negated(record):
    def lazily_negated(tensor):
        if not tensor.is_floating_point():
            return tensor
        view = torch.complex(tensor, -tensor).conj().imag
        assert view.is_neg()
        return view

    sample = record.sample()
    call = sample.bind(record.function)
    assert_same_bits(call(*sample.map(lazily_negated).tensors), call(*sample.tensors))
