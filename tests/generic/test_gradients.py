"""Autograd and autocast, for every operator."""

from dataclasses import replace

import pytest
import torch
from torch.autograd import forward_ad

import support as s
from records import (
    assert_same_bits,
    each_differentiable,
    each_record,
    each_variant_with,
    with_fewer_gradients,
)


def float_results(sample, function):
    call = sample.bind(function)
    return lambda *tensors: [result for result in call(*tensors) if result.is_floating_point()]


@each_variant_with(lambda record: record.differentiable, slow=True)
def test_first_and_second_derivatives_match_finite_differences(record, variant):
    sample = record.sample(torch.float64, variant=variant)
    function = float_results(sample, record.function)
    assert torch.autograd.gradcheck(function, sample.leaves(), fast_mode=True)
    assert torch.autograd.gradgradcheck(function, sample.leaves(), fast_mode=True)


@each_differentiable
def test_each_gradient_can_be_asked_for_alone(record):
    sample = record.sample()
    assert all(tensor.is_floating_point() for tensor in sample.leaves() if tensor.requires_grad)
    for fewer in with_fewer_gradients(sample):
        record.assert_close(fewer.evaluate(record.function), fewer.evaluate(record.reference))


@each_differentiable
def test_an_argument_may_change_in_place_if_its_gradient_does_not_read_it(record):
    sample = record.sample()

    def gradient(function, position, before=lambda _: None, after=lambda _: None):
        tensors = [tensor.detach().clone() for tensor in sample.tensors]
        before(tensors[position])
        leaf = tensors[position].requires_grad_()
        tensors[position] = leaf.clone()
        result = float_results(sample, function)(*tensors)[0]
        after(tensors[position])
        return torch.autograd.grad(result.sum(), leaf)[0]

    for position in (i for i, needed in enumerate(sample.needs_gradient) if needed):
        nudged = gradient(record.reference, position, before=lambda tensor: tensor.mul_(1.01))
        if torch.equal(nudged, gradient(record.reference, position)):
            edited = gradient(record.function, position, after=lambda tensor: tensor.zero_())
            assert torch.equal(edited, gradient(record.function, position))


@each_record
def test_no_other_argument_gets_a_gradient(record):
    sample = record.sample()
    leaves = [t.requires_grad_(t.is_floating_point()) for t in sample.tensors]
    for result in sample.bind(record.function)(*leaves):
        if result.requires_grad:
            result.sum().backward(retain_graph=True)
    assert [leaf.grad is not None for leaf in leaves] == sample.needs_gradient


@each_differentiable
def test_forward_mode_is_refused_rather_than_zero(record):
    sample = record.sample()
    call, tensors = sample.bind(record.function), sample.tensors
    for position in (i for i, needed in enumerate(sample.needs_gradient) if needed):

        def of_one(tensor, position=position):
            return call(*tensors[:position], tensor, *tensors[position + 1 :])[0]

        primal = tensors[position]
        with pytest.raises(NotImplementedError, match="forward-mode"):
            torch.func.jvp(of_one, (primal,), (primal,))
        with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="forward-mode"):
            of_one(forward_ad.make_dual(primal, primal))


@each_record
def test_inference_mode(record):
    with torch.inference_mode():
        sample = replace(record.sample(), differentiable=())
        outcome = sample.evaluate(record.function)
        record.assert_close(outcome, sample.evaluate(record.reference))
    assert all(result.is_inference() for result in outcome[0])


@each_record
@s.each_half
@pytest.mark.parametrize("wide_geometry", [False, True])
def test_autocast_widens_what_the_record_says(record, dtype, wide_geometry):
    def under_autocast(**arguments):
        with torch.autocast("cpu", dtype):
            return record.function(**arguments)

    def widened_by_hand(**arguments):
        widened = {name: arguments[name].float() for name in record.widened_by_autocast}
        return record.function(**arguments | widened)

    sample = record.sample(dtype, wide_geometry=wide_geometry)
    assert_same_bits(sample.evaluate(under_autocast), sample.evaluate(widened_by_hand))
