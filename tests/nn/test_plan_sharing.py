"""Layers share plans without keys, never use a stale one, and keep none for long."""

import contextlib

import pytest
import torch

import dense_layers as dense
from dense_layers import BATCH, assert_rows, random_rows, rows_of
from plan_counts import Plans
from voxops import nn


def same(kernel=3, **options):
    return nn.SubmanifoldConv3d(3, 3, kernel, **options).double()


def down(kernel=3):
    return nn.SparseConv3d(3, 3, kernel, 2, 1).double()


def up(kernel=3):
    return nn.SparseInverseConv3d(3, 3, kernel).double()


@pytest.fixture
def x():
    return nn.SparseTensor(*random_rows(), BATCH)


@pytest.mark.parametrize("mode", [contextlib.nullcontext, torch.inference_mode])
def test_a_plan_is_built_once_for_a_set_of_sites_and_a_window(mode):
    layers = nn.SparseSequential(same(), torch.nn.ReLU(), same(5), same(dilation=2), same())
    with mode(), Plans() as plans:
        x = nn.SparseTensor(*random_rows(), BATCH)
        branch = x.with_features(-x.features)
        layers(branch), layers(x)
    assert len(plans.built) == 3


def test_a_decoder_reuses_the_plans_of_its_skip_connection(x):
    with Plans() as plans:
        same()(up()(same()(down()(same()(x)))))
    assert len(plans.built) == 4


def test_inverse_layers_climb_back_through_tensors_that_are_gone():
    rows, layers = random_rows(), [down(), down(2), up(2), up()]
    first = dense.regular(rows, *layers[0].parameters(), 2, 1)
    second = dense.regular(first, *layers[1].parameters(), 2, 1)
    third = dense.inverse(second, first, *layers[2].parameters(), 2, 1)
    x = nn.SparseTensor(*rows, BATCH)
    for layer in layers:
        x = layer(x)
    assert_rows(x, dense.inverse(third, rows, *layers[3].parameters(), 2, 1))


def double_in_place(x):
    x.coords[:, 1:] *= 2


def double_through_numpy(x):
    x.coords.numpy()[:, 1:] *= 2


def reorder(x):
    x.coords = x.coords.flip(0)


def lengthen(x):
    x.coords = torch.cat([x.coords, x.coords + torch.tensor([0, 5, 0, 0])])
    x.features = x.features.repeat(2, 1)


@pytest.mark.parametrize("mode", [contextlib.nullcontext, torch.inference_mode])
@pytest.mark.parametrize("change", [double_in_place, double_through_numpy, reorder, lengthen])
def test_changed_coords_get_a_new_plan(mode, change):
    layer = same()
    with mode():
        features, coords, _ = random_rows()
        x = layer(nn.SparseTensor(features, coords, (10, 14, 12), BATCH))
        change(x)
        assert_rows(layer(x), dense.submanifold(rows_of(x), layer.weight, layer.bias))


def test_a_changed_shape_is_checked_again(x):
    output = same()(x)
    output.shape = (2, 2, 2)
    with pytest.raises(ValueError, match="row"):
        same()(output)


def test_coords_may_change_before_an_inverse_layer_or_the_backward_pass():
    rows, layers = random_rows(), [down(), up()]
    x = nn.SparseTensor(rows.features, rows.coords.long(), rows.shape, BATCH)
    middle = layers[0](x)
    x.coords.zero_()
    output = layers[1](middle)
    middle.coords.zero_()
    between = dense.regular(rows, *layers[0].parameters(), 2, 1)
    assert_rows(output, dense.inverse(between, rows, *layers[1].parameters(), 2, 1), [x.features])
    with pytest.raises(ValueError, match="leave the coords and shape as they are"):
        layers[1](middle)


def test_a_tensor_trains_after_it_was_used_in_inference_mode(x):
    layer = same()
    with torch.inference_mode():
        layer(x)
    assert_rows(layer(x), dense.submanifold(rows_of(x), *layer.parameters()), [layer.weight])


def test_plans_die_with_the_last_tensor_that_has_their_sites():
    layers = nn.SparseSequential(same(), down(), same(), down(), same())
    with torch.no_grad(), Plans() as plans:
        output = layers(nn.SparseTensor(*random_rows(), BATCH))
    assert (len(plans.built), plans.alive) == (5, 1)
    del output
    assert plans.alive == 0
