import math
from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import support as s
from feature_maps import exact_locations, laid_out, map_shapes, sample_map
from voxops import deformable_aggregation, reference


def by_grid_sample(shapes, starts, features, locations, weights):
    inside = ((locations > 0) & (locations < 1)).all(-1)
    total = 0
    for camera, maps in enumerate(zip(shapes, starts, strict=True)):
        for level, (shape, start) in enumerate(zip(*maps, strict=True)):
            samples = sample_map(features, start, shape, locations[:, :, :, camera])
            scales = weights[:, :, :, camera, level] * inside[:, :, :, camera, None]
            total += (samples.unflatten(3, (scales.shape[3], -1)) * scales[..., None]).sum(2)
    return total.flatten(2)


def with_tables(function, *tables):
    return lambda features, *samples: function(features, *tables, *samples)


@s.each_isa
@given(st.data(), s.seeds, s.floats, s.channel_counts)
def test_any_shape_and_strides(data, seed, dtype, width):
    torch.manual_seed(seed)
    anchors = data.draw(st.integers(1, 20))
    points, cameras, levels, groups = data.draw(st.tuples(*[st.integers(1, 4)] * 4))
    maps = data.draw(st.tuples(*[map_shapes] * (cameras * levels)))
    starts, rows = laid_out(maps)
    tables = [
        [table[n * levels : (n + 1) * levels] for n in range(cameras)] for table in (maps, starts)
    ]
    inputs = (
        torch.randn(2, rows, groups * width),
        exact_locations(2, anchors, points, cameras),
        torch.randn(2, anchors, points, cameras, levels, groups),
    )
    inputs = [s.restrided(data, tensor.to(dtype)) for tensor in inputs]
    grad = s.restrided(data, torch.randn(2, anchors, groups * width).to(dtype))
    for function in (deformable_aggregation, reference.deformable_aggregation):
        s.assert_like_oracle(
            with_tables(function, *tables), partial(by_grid_sample, *tables), inputs, grad
        )


@s.each_isa
@pytest.mark.parametrize("function", [deformable_aggregation, reference.deformable_aggregation])
def test_a_location_on_the_images_edge_or_beyond_is_skipped(function):
    places = [[x, 0.5] for x in (0, 1, -0.01, 1.01, *s.NON_FINITE)]
    locations = torch.tensor([*places, *(xy[::-1] for xy in places), [2**-20, 0.5]]).view(
        1, 15, 1, 1, 2
    )
    weights = torch.full((1, 15, 1, 1, 1, 1), math.nan)
    weights[0, -1] = 4
    ours = with_tables(function, [[(1, 1)]], [[0]])
    output, by_feature, *others = s.with_gradients(
        ours, (torch.ones(1, 1, 1), locations, weights), torch.ones(1, 15, 1)
    )
    assert output[0, -1].item() == by_feature.item() == 2 + 2**-18
    assert not any(tensor[0, :-1].any() for tensor in (output, *others))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"starts": [[0], [7]]},
            r"shapes and starts must .* 12 rows of features, got one of \(2, 3\) from row 7",
        ),
        ({"features": torch.zeros(1, 12, 2, 3)}, r"features must have shape \(B, S, C\)"),
        ({"shapes": [(2, 3), (2, 3)]}, r"shapes must have shape \(N, L, 2\), got \(2, 2\)"),
        ({"starts": [0, 6]}, r"starts must have shape \(2, 1\), got \(2,\)"),
        ({"locations": torch.zeros(1, 4, 5, 3, 2)}, r"locations must .* with B = 1, N = 2, got"),
        ({"weights": torch.zeros(1, 4, 5, 2, 2, 3)}, r"weights must .*, N = 2, L = 1, got"),
        (
            {"weights": torch.zeros(1, 4, 5, 2, 1, 4)},
            "weights must have groups that divide the 6 channels, got 4",
        ),
        (
            {"weights": torch.zeros(1, 4, 5, 2, 1, 0)},
            "weights must have groups that divide the 6 channels, got 0",
        ),
    ],
)
def test_bad_arguments_are_named(changes, message):
    arguments = {
        "features": torch.zeros(1, 12, 6),
        "shapes": [[(2, 3)], [(2, 3)]],
        "starts": [[0], [6]],
        "locations": torch.zeros(1, 4, 5, 2, 2),
        "weights": torch.zeros(1, 4, 5, 2, 1, 3),
    }
    with pytest.raises(ValueError, match=f"^deformable_aggregation: {message}"):
        deformable_aggregation(**arguments | changes)
