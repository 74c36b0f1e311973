"""DrivingSDK's calls."""

import importlib
import sys

import pytest
import torch
import torch.nn.functional as F

import support as s
import voxops
from voxops.compat import mx_driving as mx

X, Y, Z = 5, 3, 2


def test_sampling_aligns_corners_by_default():
    volume, grid = torch.randn(2, 6, 4, 4, 4), torch.rand(2, 1, 4, 2, 3) * 2 - 1
    expected = F.grid_sample(volume, grid, align_corners=True)
    torch.testing.assert_close(mx.grid_sampler3d_v1(volume, grid), expected)
    torch.testing.assert_close(
        mx.grid_sampler3d_v1(
            features=volume, grid=grid, interpolation="nearest", padding="border", align=False
        ),
        F.grid_sample(volume, grid, "nearest", "border", False),
    )


def test_sampling_takes_images_too():
    image, corner = torch.randn(1, 2, 3, 4), torch.ones(1, 1, 1, 2)
    torch.testing.assert_close(mx.grid_sampler3d_v1(image, corner), image[..., -1:, -1:])


@pytest.mark.parametrize("mode", [0, 1])
@pytest.mark.parametrize("padding", [0, 1, 2])
def test_sampling_gradients_follow_the_mode(mode, padding):
    volume, grid = (
        torch.randn(2, 131, 3, 4, 5).double(),
        torch.rand(2, 1, 4, 2, 3).double() * 3 - 1.5,
    )
    arguments = (torch.randn(2, 131, 1, 4, 2).double(), volume, grid, mode, padding, True)
    dx, dgrid = mx._C.grid_sampler3d_grad_v1(*arguments)
    expected = torch.ops.aten.grid_sampler_3d_backward(*arguments, [True, True])
    torch.testing.assert_close((dx, dgrid), expected)
    assert dx.movedim(1, -1).is_contiguous()


def test_an_unknown_mode_is_not_taken_for_bilinear():
    volume, grid = torch.zeros(1, 1, 1, 1, 1), torch.zeros(1, 1, 1, 1, 3)
    with pytest.raises(ValueError, match="interpolation must be 0, 1 or 2, got 7"):
        mx._C.grid_sampler3d_grad_v1(volume, volume, grid, 7, 0, True)


@pytest.mark.parametrize(
    "pool",
    [
        lambda *tensors: mx.roipoint_pool3d(3, *tensors),
        lambda *tensors: mx._C.npu_roipoint_pool3d_forward(3, *tensors),
        mx.RoIPointPool3d(num_sampled_points=3),
    ],
)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
def test_roi_pooling_flags_empty_boxes(pool, dtype):
    points = torch.tensor([[[0, 0, 0], [0, 0, -0.5], [0.5, 0, 2]]], dtype=dtype)
    boxes = torch.tensor([[[0, 0, 0, 2, 2, 2, 0], [9, 9, 9, 1, 1, 1, 0]]], dtype=dtype)
    pooled, empty = pool(points, torch.tensor([[[7], [8], [9]]], dtype=dtype), boxes)
    assert pooled.tolist() == [[[[0, 0, 0, 7], [0.5, 0, 2, 9], [0, 0, 0, 7]], [[0] * 4] * 3]]
    assert (pooled.dtype, empty.dtype, empty.tolist()) == (dtype, torch.int32, [[0, 1]])


def frustum(dtype=torch.float32):
    """geom and features, and the sums and memo that a plain loop makes of them."""
    geom, features = (
        torch.randint(-1, 6, (2, 200, 3)).int(),
        torch.randint(9, (2, 200, 4)).to(dtype),
    )
    sums, memo = torch.zeros(2, Y, X, 4, dtype=dtype), torch.full_like(geom, -1)
    for b in range(2):
        for n, (x, y, z) in enumerate(geom[b].tolist()):
            if 0 <= x < X and 0 <= y < Y and 0 <= z < Z:
                sums[b, y, x] += features[b, n]
                memo[b, n] = torch.tensor([b, y, x])
    return geom, features, sums, memo


@pytest.mark.parametrize("voxel_num", [[X, Y, Z], torch.tensor([X, Y, Z])])
def test_voxel_pooling_returns_a_channels_last_view(voxel_num):
    geom, features, sums, memo = frustum()
    features = features.view(2, 5, 40, 4).requires_grad_()
    pooled = mx.npu_voxel_pooling_train(geom.view(2, 5, 40, 3), features, voxel_num)
    torch.testing.assert_close(pooled, sums.permute(0, 3, 1, 2), check_stride=True)
    pooled.sum().backward()
    assert torch.equal(features.grad[..., 0].flatten(1) == 1, memo[..., 0] >= 0)


@pytest.mark.parametrize("shape", [(400, 4), (10, 40, 4), (1, 400, 4)])
def test_voxel_pooling_reshapes_the_features_and_needs_no_argument_afterwards(shape):
    geom, features, sums, memo = frustum()
    leaf = features.view(shape).requires_grad_()
    pooled = mx.npu_voxel_pooling_train(geom, copy := leaf.clone(), torch.tensor([X, Y, Z]).float())
    torch.testing.assert_close(pooled, sums.permute(0, 3, 1, 2))
    geom.zero_(), copy.zero_()
    pooled.sum().backward()
    assert torch.equal(leaf.grad[..., 0].view(2, 200) == 1, memo[..., 0] >= 0)


@pytest.mark.parametrize("buffer_type", [torch.float16, torch.float32], ids=str)
def test_low_level_pooling_rounds_half_sums_once(buffer_type):
    features, geom = torch.tensor([[[2048], [1]]]).half(), torch.zeros(1, 2, 3).int()
    output, sizes = torch.ones(1, 1, 1, 1, dtype=buffer_type), torch.tensor([1.0, 2, 1, 1, 1, 1])
    _, returned = mx._C.voxel_pooling_train(features, geom, output, geom.clone(), *sizes)
    assert (output.item(), returned.item(), returned.dtype) == (2050, 2050, torch.float16)


@s.each_float
def test_low_level_pooling_adds_to_the_callers_buffers(dtype):
    geom, features, sums, expected_memo = frustum(dtype)
    output, memo = torch.ones_like(sums), torch.full_like(geom, -7)
    returned = mx._C.voxel_pooling_train(features, geom, output, memo, 2, 200, 4, X, Y, Z)
    assert returned[0] is memo
    assert returned[1] is output
    assert torch.equal(output, sums + 1)
    assert torch.equal(memo, expected_memo.masked_fill(expected_memo < 0, -7))


def test_low_level_backward_takes_the_batch_from_the_memo():
    memo = frustum()[3].flip(0)
    memo[..., 1:].masked_fill_(memo[..., :1] < 0, 99)
    grad = torch.randn(2, 4, X, Y).transpose(2, 3)
    expected = [[grad[b, :, y, x].tolist() if b >= 0 else [0] * 4 for b, y, x in m] for m in memo]
    assert mx._C.voxel_pool_train_backward(grad, memo, 2, 200, 4, Y, X).tolist() == expected
    memo[1, 7] = torch.tensor([0, Y, 0])
    with pytest.raises(IndexError, match=r"pos_memo must hold .* got \(0, 3, 0\)"):
        mx._C.voxel_pool_train_backward(grad, memo, 2, 200, 4, Y, X)


@pytest.mark.parametrize(
    ("sizes", "geom_type", "error", "message"),
    [
        ((2, 201, 4, X, Y, Z), torch.int32, ValueError, r"features must have shape \(2, 201, 4\)"),
        ((2, 200, 4, Y, X, Z), torch.int32, ValueError, r"output must have shape \(2, 5, 3, 4\)"),
        ((2, 200, 4, X, Y, Z), torch.float32, TypeError, "must be int32 or int64, got float32"),
    ],
)
def test_wrong_sizes_leave_the_buffers_untouched(sizes, geom_type, error, message):
    geom, features, sums, _ = frustum()
    output, memo = torch.zeros_like(sums), torch.zeros_like(geom)
    with pytest.raises(error, match=message):
        mx._C.voxel_pooling_train(features, geom.to(geom_type), output, memo, *sizes)
    assert not output.any()
    assert not memo.any()


def test_install_gives_the_package_until_it_is_removed():
    with voxops.compat.install():
        import mx_driving._C
        from mx_driving.point import npu_voxel_pooling_train
        from mx_driving.preprocess import RoIPointPool3d

        assert (mx_driving, mx_driving._C) == (mx, mx._C)
        assert npu_voxel_pooling_train is mx.npu_voxel_pooling_train
        assert RoIPointPool3d is mx.RoIPointPool3d
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("mx_driving._C")


@pytest.mark.parametrize(
    ("code", "error", "message"),
    [
        ("import mx_driving; mx_driving.ball_query", AttributeError, "not provided by voxops"),
        ("from mx_driving import _C; _C.knn_grad", AttributeError, "_C.knn_grad is not provided"),
        ("import mx_driving.dataset", ModuleNotFoundError, "dataset is not provided by voxops"),
        ("from mx_driving.ops.knn import Heap", ImportError, "ops.knn.Heap is not provided"),
        (
            "from mx_driving import knn, ball_query",
            ImportError,
            "mx_driving.ball_query is not provided",
        ),
        (
            "from mx_driving.common import ball_query",
            ImportError,
            "common.ball_query is not provided",
        ),
        (
            "from voxops.compat.mx_driving import ball_query",
            ImportError,
            "ball_query is not provided",
        ),
    ],
)
def test_a_name_we_lack_says_what_to_do_next(code, error, message):
    advice = ".*install DrivingSDK.*python -m voxops info"
    with voxops.compat.install(), pytest.raises(error, match=message + advice):
        exec(code, {})


@pytest.mark.parametrize("module", [mx, mx._C, mx.point], ids=lambda module: module.__name__)
def test_probing_for_a_name_we_lack_does_not_raise(module):
    assert not hasattr(module, "ball_query")
    assert getattr(module, "ball_query", None) is None


def test_the_real_package_wins(tmp_path, monkeypatch):
    (tmp_path / "mx_driving.py").write_text("real = True")
    monkeypatch.syspath_prepend(tmp_path)
    with voxops.compat.install():
        assert importlib.import_module("mx_driving").real
    del sys.modules["mx_driving"]
