"""Mixed float types, extra columns, one cloud without a batch axis, and NumPy's numbers."""

import functools
import inspect
import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import support as s
import voxops
from onnx_export import Calls
from records import assert_same_bits, each_record_with, each_variant_with, operator_calls
from voxops._records.sample import differentiate


def changed(sample, changes):
    return replace(sample, arguments=sample.arguments | changes)


def float_arguments(record):
    items = record.sample().arguments.items()
    return [name for name, value in items if torch.is_tensor(value) and value.is_floating_point()]


def typed(sample, types):
    return changed(sample, {name: sample.arguments[name].to(types[name]) for name in types})


def mixtures(record):
    """Every choice of a type for each float argument, or of very many an even selection."""
    names = float_arguments(record)
    choices = list(itertools.product(s.FLOATS, repeat=len(names)))[:: 1 if len(names) < 4 else 17]
    return [dict(zip(names, types, strict=True)) for types in choices]


def promote(types):
    return functools.reduce(torch.promote_types, types)


def by_hand(record, types):
    """The operator in the widest type, at least float32, with its results rounded."""
    wide = promote([torch.float32, *types.values()])
    final = promote([types[name] for name in record.typed_as or list(types)[:1]])

    def call(**arguments):
        results = record.function(**arguments | {name: arguments[name].to(wide) for name in types})
        results = [results] if torch.is_tensor(results) else results
        return [result.to(final) if result.is_floating_point() else result for result in results]

    return call


each_mixable = each_record_with(lambda record: len(float_arguments(record)) > 1)
each_unbatchable = each_record_with(lambda record: record.batch_is_optional)


@each_mixable
def test_mixed_types_are_computed_in_the_widest_and_rounded_once(record):
    for types in mixtures(record):
        sample = typed(record.sample(), types)
        expected = sample.evaluate(by_hand(record, types))
        assert_same_bits(sample.evaluate(record.function), expected)
        record.assert_close(sample.evaluate(record.reference), expected)


@each_record_with(lambda record: record.widened_by_autocast)
def test_mixed_types_under_autocast_are_widened_first(record):
    for types in mixtures(record):
        sample = typed(record.sample(), types)
        wide = {name: promote([types[name], torch.float32]) for name in record.widened_by_autocast}
        with torch.autocast("cpu", torch.bfloat16):
            actual = record.function(**sample.arguments)
        assert_same_bits(actual, record.function(**typed(sample, wide).arguments))


@each_mixable
def test_integers_are_not_promoted_to_floats(record):
    for name in float_arguments(record):
        sample = typed(record.sample(), {name: torch.int32})
        with pytest.raises(TypeError, match=f": {name} must be float16, .*, got int32"):
            record.function(**sample.arguments)


def with_extra_columns(record, sample):
    tensors = {name: sample.arguments[name] for name in record.extra_columns}
    return changed(sample, {name: F.pad(t, (0, 2), value=math.nan) for name, t in tensors.items()})


def first_cloud(sample):
    return sample.map(lambda tensor: tensor[0])


@each_record_with(lambda record: record.extra_columns)
def test_extra_columns_are_ignored_and_get_no_gradient(record):
    sample = record.sample()
    for function in (record.function, record.reference):
        results, gradients = with_extra_columns(record, sample).evaluate(function)
        expected, narrow = sample.evaluate(function)
        assert_same_bits(results, expected)
        for gradient, part in zip(gradients, narrow, strict=True):
            assert torch.equal(gradient, F.pad(part, (0, gradient.shape[-1] - part.shape[-1])))


@each_unbatchable
def test_one_cloud_needs_no_batch_axis(record):
    for sizes in [{}, *({size: 0} for size in record.sizes if size != "batch")]:
        sample = record.sample(sizes=sizes | {"batch": 1})
        if sizes.keys() & record.must_not_be_empty:
            with pytest.raises(ValueError, match=r"must .*, got \(0, \d\)"):
                record.function(**first_cloud(sample).arguments)
            continue
        for function in (record.function, record.reference):
            expected = [[tensor[0] for tensor in part] for part in sample.evaluate(function)]
            assert_same_bits(first_cloud(sample).evaluate(function), expected)


@each_unbatchable
def test_vmap_over_single_clouds_is_the_batch(record):
    sample = record.sample()
    call = sample.bind(record.function)
    assert_same_bits(torch.vmap(call)(*sample.tensors), call(*sample.tensors))


# The indices of `group_points` may have any shape, so nothing shows whether they are a batch.
@each_record_with(
    lambda r: r.batch_is_optional and len(r.sample().tensors) > 1 and r.name != "group_points"
)
def test_a_batch_beside_one_cloud_is_refused_with_the_callers_shape(record):
    batch = with_extra_columns(record, record.sample(sizes={"batch": 1}))
    cloud = first_cloud(batch)
    names = [name for name, value in batch.arguments.items() if torch.is_tensor(value)]
    for (usual, odd), name in itertools.product([(batch, cloud), (cloud, batch)], names):
        sample = changed(usual, {name: odd.arguments[name]})
        with pytest.raises(ValueError, match=" must have shape ") as error:
            record.function(**sample.arguments)
        blamed = sample.arguments[str(error.value).split()[1]]
        assert str(error.value).endswith(f"got {tuple(blamed.shape)}")


@each_record_with(lambda record: record.geometry and record.name != "interpolate_points")
@s.each_half
def test_what_a_kernel_can_read_is_not_copied(record, dtype):
    sample = with_extra_columns(record, record.sample(dtype, wide_geometry=True))
    sample = first_cloud(sample) if record.batch_is_optional else sample
    calls = operator_calls(lambda: record.function(**sample.arguments), copied=False)
    passed = {arg.data_ptr() for arg in calls[0][1] if torch.is_tensor(arg)}
    assert {sample.arguments[name].data_ptr() for name in float_arguments(record)} <= passed


def everyday(record):
    """A sample with all that its operator takes at once."""
    types = dict(zip(float_arguments(record), itertools.cycle([torch.float16, torch.float64])))
    sample = with_extra_columns(record, typed(record.sample(), types))
    return first_cloud(sample) if record.batch_is_optional else sample


@each_record_with(lambda r: r.batch_is_optional or r.extra_columns or len(float_arguments(r)) > 1)
def test_everyday_inputs_compile_and_export(record):
    torch.compiler.reset()
    sample = everyday(record)
    call, expected = sample.bind(record.function), sample.evaluate(record.function)
    compiled = torch.compile(call, fullgraph=True, backend="aot_eager")
    assert_same_bits(differentiate(compiled, sample.leaves()), expected)
    program = torch.export.export(Calls(call), (sample.tensors,))
    assert_same_bits(program.module()(sample.tensors), expected[0])


def is_public(record):
    return record.function.__name__ in voxops.__all__


@each_record_with(is_public)
def test_a_numpy_arrays_error_says_how_to_convert_it(record):
    sample = record.sample()
    for name, value in sample.arguments.items():
        if torch.is_tensor(value):
            message = rf": {name} must be a tensor, got ndarray\. .*torch\.from_numpy"
            with pytest.raises(TypeError, match=message):
                record.function(**sample.arguments | {name: value.numpy()})


NUMPY_TYPES = {bool: np.bool_, int: np.uint8, float: np.float64, str: np.str_}


def in_numpy(value, convert):
    if type(value) in (list, tuple):
        return [in_numpy(item, convert) for item in value]
    return convert(value) if type(value) in NUMPY_TYPES else value


@each_variant_with(is_public, slow=True)
def test_numpy_numbers_are_taken_as_pythons(record, variant):
    sample = record.sample(variant=variant)
    parameters = inspect.signature(record.function).parameters.values()
    arguments = {p.name: p.default for p in parameters} | sample.arguments
    for convert in (lambda value: NUMPY_TYPES[type(value)](value), np.array):
        converted = {name: in_numpy(value, convert) for name, value in arguments.items()}
        for function in (record.function, record.reference):
            assert_same_bits(function(**converted), function(**sample.arguments))
