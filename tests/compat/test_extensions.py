"""The models that compile their own extension: Deformable DETR, MapTR, Sparse4D and SparseBEV."""

import sys
from importlib import import_module

import pytest
import torch

import deformable as d
import support as s
from voxops.compat import install, sparse4d, sparsebev

each_name = pytest.mark.parametrize(
    "name", ["MultiScaleDeformableAttention", "GeometricKernelAttention"]
)


def test_deformable_detrs_kernels():
    (value, *samples), grad = d.attention_inputs(torch.float64), torch.randn(2, 6, 15).double()
    with install():
        extension = import_module("MultiScaleDeformableAttention")
    arguments = value.requires_grad_(), *d.TABLES, *samples
    output = extension.ms_deform_attn_forward(*arguments, 64)
    actual = [output, *extension.ms_deform_attn_backward(*arguments, grad, 64)]
    torch.testing.assert_close(actual, s.in_float64(d.attention, [value, *samples], grad))
    assert not any(tensor.requires_grad for tensor in actual)


def test_maptrs_kernels():
    (value, locations, weights), grad = d.attention_inputs(), torch.randn(2, 6, 15)
    pixels = torch.randint(-2, 7, locations.shape)
    with install():
        extension = import_module("GeometricKernelAttention")
    arguments = value, *d.TABLES, pixels, weights
    output = extension.geometric_kernel_attn_cuda_forward(*arguments, 64)
    actual = [output, *extension.geometric_kernel_attn_cuda_backward(*arguments, grad, 64)]
    expected = s.with_gradients(
        lambda v, w: d.attention(v, pixels, w, d.picked), [value, weights], grad
    )
    torch.testing.assert_close(actual, expected)


@each_name
def test_an_extension_is_there_until_removed(name, tmp_path, monkeypatch):
    (tmp_path / name).mkdir()  # a build's leftovers are not the extension
    with monkeypatch.context() as patch, install():
        patch.syspath_prepend(tmp_path)
        assert sum(key.endswith("ward") for key in vars(import_module(name))) == 2
    with pytest.raises(ModuleNotFoundError):
        import_module(name)


@each_name
def test_the_real_extension_wins_even_if_it_comes_later(name, tmp_path, monkeypatch):
    (tmp_path / f"{name}.py").write_text("real = True")
    with install():
        monkeypatch.syspath_prepend(tmp_path)
        assert import_module(name).real
    assert sys.modules.pop(name).real


def test_sparse4d_aggregates_in_float32():
    def aggregate(features, *samples):
        return sparse4d.DeformableAggregationFunction.apply(features, *tables, *samples)

    inputs, tables = d.aggregation_inputs()
    d.assert_same_with_gradients(aggregate, d.aggregation, inputs)
    assert aggregate(*(tensor.half() for tensor in inputs)).dtype == torch.float32


def sparsebev_inputs():
    """Locations in three cameras and in a missing one on each side, weights, and three levels."""
    cameras = torch.randint(-1, 4, (2, 7, 4, 1)) + torch.rand(2, 7, 4, 1) * 0.8 - 0.4
    locations = torch.cat([torch.rand(2, 7, 4, 2) * 2 - 0.5, cameras / 2], 3)
    maps = [torch.randn(2, 3, *shape, 5) for shape in (*d.SHAPES, (1, 2))]
    return [locations, torch.rand(2, 7, 4, 3), *maps]


def test_sparsebev_samples_one_camera_with_corners_aligned():
    def maths(locations, weights, *levels):
        chosen, total = (locations[..., 2] * 2).round(), 0
        for maps, weight in zip(levels, weights.unbind(3), strict=True):
            for camera, images in enumerate(maps.movedim(4, 2).unbind(1)):
                samples = d.sampled(images, locations[..., :2], align_corners=True)
                total = total + samples * (weight * (chosen == camera))[:, None]
        return total.transpose(1, 2)

    d.assert_same_with_gradients(
        lambda at, by, *levels: sparsebev.msmv_sampling(levels, at, by), maths, sparsebev_inputs()
    )


def test_sparsebev_refuses_levels_that_do_not_fit():
    locations, weights, *levels = sparsebev_inputs()
    with pytest.raises(ValueError, match=r"mlvl_feats\[1\] must have shape \(B, N, H, W, C\)"):
        sparsebev.msmv_sampling([maps.movedim(4, 1) for maps in levels], locations, weights)
    with pytest.raises(ValueError, match=r"scale_weights must have shape \(2, 7, 4, 2\)"):
        sparsebev.msmv_sampling(levels[:2], locations, weights)
