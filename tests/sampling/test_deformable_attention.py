import math
from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import support as s
from benchmarks.memory import peak_bytes
from feature_maps import exact_locations, laid_out, map_shapes, sample_map
from onnx_export import Exported, quiet_exporter
from voxops import deformable_attention, reference

each_function = pytest.mark.parametrize(
    "attend", [deformable_attention, reference.deformable_attention], ids=["kernel", "reference"]
)


def by_grid_sample(shapes, starts, value, locations, weights):
    heads = [
        sum(
            (
                sample_map(value[:, :, m], start, shape, locations[:, :, m, level])
                * weights[:, :, m, level, :, None]
            ).sum(2)
            for level, (shape, start) in enumerate(zip(shapes, starts, strict=True))
        )
        for m in range(value.shape[2])
    ]
    return torch.cat(heads, 2)


def with_tables(function, shapes, **options):
    return lambda value, *samples: function(value, shapes, *samples, **options)


def scene(queries=5, channels=4):
    """Maps of 3 x 4 and 2 x 2, two heads, and three points."""
    samples = 2, queries, 2, 2, 3
    return torch.randn(2, 16, 2, channels), exact_locations(*samples), torch.randn(samples)


SHAPES = [(3, 4), (2, 2)]


@s.each_isa
@given(st.data(), s.seeds, s.floats, s.channel_counts, st.lists(map_shapes, min_size=1, max_size=4))
def test_any_shape_and_strides(data, seed, dtype, channels, shapes):
    torch.manual_seed(seed)
    queries, heads, points = data.draw(
        st.tuples(st.integers(1, 40), st.integers(1, 3), st.integers(1, 9))
    )
    starts, rows = laid_out(shapes)
    samples = 2, queries, heads, len(shapes), points
    wide = data.draw(st.sampled_from([dtype, torch.promote_types(dtype, torch.float32)]))
    inputs = (
        torch.randn(2, rows, heads, channels).to(dtype),
        exact_locations(*samples).to(wide),
        torch.randn(samples).to(wide),
    )
    inputs = [s.restrided(data, tensor) for tensor in inputs]
    grad = s.restrided(data, torch.randn(2, queries, heads * channels).to(dtype))
    for function in (deformable_attention, reference.deformable_attention):
        s.assert_like_oracle(
            with_tables(function, shapes, starts=starts),
            partial(by_grid_sample, shapes, starts),
            inputs,
            grad,
        )


@each_function
def test_tables_may_be_sequences_or_tensors(attend):
    value, *samples = scene()
    expected = by_grid_sample(SHAPES, [0, 12], value, *samples)
    table = torch.tensor(SHAPES)
    for shapes, starts in [
        (SHAPES, None),
        (table, None),
        (table.int(), [0, 12]),
        (SHAPES, table[:, 0] * torch.tensor([0, 6])),
    ]:
        torch.testing.assert_close(attend(value, shapes, *samples, starts=starts), expected)


def test_rows_of_a_tensor_may_come_in_a_list():
    value, *samples = scene()
    rows = list(torch.tensor(SHAPES))
    expected = deformable_attention(value, SHAPES, *samples)
    for shapes in (rows, [tuple(row) for row in rows]):
        assert torch.equal(deformable_attention(value, shapes, *samples), expected)


@each_function
@pytest.mark.parametrize("counts", [[1, 3], [3, 0], [2, 2]], ids=str)
def test_each_level_may_have_its_own_number_of_points(attend, counts):
    value, locations, weights = scene()
    present = torch.arange(3) < torch.tensor(counts)[:, None]

    def ragged(value, locations, weights):
        return attend(
            value,
            SHAPES,
            locations[:, :, :, present],
            weights[:, :, :, present],
            points_per_level=counts,
        )

    def padded(value, locations, weights):
        return by_grid_sample(SHAPES, [0, 12], value, locations, weights * present)

    s.assert_like_oracle(ragged, padded, (value, locations, weights), torch.randn(2, 5, 8))


@s.each_isa
@each_function
def test_discrete_mode_reads_one_pixel(attend):
    def by_indexing(value, locations, weights):
        size = torch.tensor(SHAPES).flip(1)[:, None]
        x, y = (locations * size + 0.5).floor().clamp(min=0).minimum(size - 1).long().unbind(-1)
        rows = torch.tensor([[0], [12]]) + y * size[..., 0] + x
        pixels = value[torch.arange(2).view(2, 1, 1, 1, 1), rows, torch.arange(2).view(2, 1, 1)]
        return (pixels * weights[..., None]).sum((3, 4)).flatten(2) + 0 * locations.sum()

    value, locations, weights = scene(20)
    locations = s.sprinkled(locations, [-1e30, 1e30, 0.125, 0.375, 1], 0.2)
    ours = with_tables(attend, SHAPES, mode="discrete")
    s.assert_like_oracle(ours, by_indexing, (value, locations, weights), torch.randn(2, 20, 8))


@s.each_isa
@each_function
@pytest.mark.parametrize("mode", ["bilinear", "discrete"])
def test_a_location_that_is_not_finite_adds_nothing_whatever_its_weight(attend, mode):
    value, locations, weights = scene(20)
    wild = s.sprinkled(locations, s.NON_FINITE, 0.2)
    lost = ~wild.isfinite().all(-1)
    ours, grad = with_tables(attend, SHAPES, mode=mode), torch.randn(2, 20, 8)
    actual = s.with_gradients(ours, (value, wild, weights.masked_fill(lost, math.nan)), grad)
    *expected, by_weight = s.with_gradients(ours, (value, locations, weights * ~lost), grad)
    torch.testing.assert_close(actual, (*expected, by_weight * ~lost))


@s.each_isa
@each_function
def test_at_a_pixels_centre_the_slope_is_that_of_the_next_cell(attend):
    """Positions -1, 0, 1 and 2 on a map of one row, whose pixels are 3 and 7."""
    value = torch.tensor([3.0, 7.0]).view(1, 2, 1, 1)
    locations = torch.tensor([[x, 0.5] for x in (-0.25, 0.25, 0.75, 1.25)]).view(1, 4, 1, 1, 1, 2)
    inputs = value, locations, torch.ones(1, 4, 1, 1, 1)
    output, _, slopes, _ = s.with_gradients(
        with_tables(attend, [(1, 2)]), inputs, torch.ones(1, 4, 1)
    )
    assert output.flatten().tolist() == [0, 3, 7, 0]
    assert slopes.view(4, 2).tolist() == [[0, 0], [8, -3], [-14, -7], [0, 0]]


@s.each_isa
@each_function
def test_a_corner_off_the_map_reads_no_neighbouring_row(attend):
    value = torch.full((1, 12, 1, 5), math.nan)
    value[:, 4:8] = 1
    locations = torch.tensor([[0.0, 0], [1, 0], [0, 1], [1, 1]]).view(1, 4, 1, 1, 1, 2)
    output = attend(value, [(2, 2)], locations, torch.ones(1, 4, 1, 1, 1), starts=[4])
    assert torch.equal(output, torch.full((1, 4, 5), 0.25))


def test_half_types_are_summed_in_float32():
    value = torch.ones(1, 1, 1, 1, dtype=torch.bfloat16)
    inputs = value, torch.full((1, 1000, 1, 1, 1000, 2), 0.5), torch.ones(1, 1000, 1, 1, 1000)
    output, by_value, *_ = s.with_gradients(
        with_tables(deformable_attention, [(1, 1)]), inputs, value.expand(1, 1000, 1, 1)[..., 0]
    )
    assert (output == 1000).all()
    assert by_value.item() == torch.tensor(1e6).bfloat16().item()


def test_bits_do_not_depend_on_threads_even_with_one_head():
    inputs = (
        torch.randn(1, 200, 1, 100),
        torch.rand(1, 900, 1, 1, 4, 2),
        torch.randn(1, 900, 1, 1, 4),
    )
    ours = with_tables(deformable_attention, [(10, 20)])
    s.assert_independent_of_threads(
        partial(s.with_gradients, ours, inputs, torch.randn(1, 900, 100))
    )


def test_no_sample_is_stored():
    """Their channels would take 50 MB."""
    inputs = (
        torch.randn(1, 900, 4, 64),
        torch.rand(1, 1500, 4, 1, 32, 2),
        torch.rand(1, 1500, 4, 1, 32),
    )
    grad, ours = torch.randn(1, 1500, 256), with_tables(deformable_attention, [(30, 30)])
    results = sum(tensor.nbytes for tensor in (*inputs, grad))
    assert peak_bytes(partial(s.with_gradients, ours, inputs, grad)) <= results + inputs[0].nbytes


def test_sizes_of_a_traced_tensor_compile():
    @torch.compile(fullgraph=True, dynamic=True, backend="aot_eager")
    def attend(image, *samples):
        return deformable_attention(image.flatten(1, 2), [image.shape[1:3]], *samples)

    for shape in [(3, 4), (5, 6)]:
        image, locations, weights = (
            torch.randn(2, *shape, 2, 7),
            exact_locations(2, 9, 2, 1, 8),
            torch.randn(2, 9, 2, 1, 8),
        )
        expected = by_grid_sample([shape], [0], image.flatten(1, 2), locations, weights)
        torch.testing.assert_close(attend(image, locations, weights), expected)


OVERRUNS = [
    ([[3, 4], [2, 3]], [0, 12]),
    ([[3, 4], [2, 2]], [0, 13]),
    ([[3, 4], [2, 2]], [0, -1]),
    ([[3, 4], [-2, -2]], [0, 12]),
    ([[3, 4], [2**32, 2**32]], [0, 12]),
]


@pytest.mark.parametrize(("shapes", "starts"), OVERRUNS, ids=str)
def test_a_map_that_overruns_raises_and_elsewhere_reads_as_zero(shapes, starts):
    value, locations, weights = scene()
    arguments, starts = (value, torch.tensor(shapes), locations, weights), torch.tensor(starts)
    got = rf"got one of \({shapes[1][0]}, {shapes[1][1]}\) from row {starts[1]}$"
    with pytest.raises(
        ValueError,
        match=f"^deformable_attention: shapes and starts must .* 16 rows of value, {got}",
    ):
        deformable_attention(*arguments, starts=starts)
    first = by_grid_sample(SHAPES[:1], [0], value, locations, weights)
    torch.testing.assert_close(reference.deformable_attention(*arguments, starts=starts), first)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"value": torch.zeros(2, 16, 8)}, ValueError, r"value must have shape \(B, S, M, D\)"),
        ({"shapes": [(3, 4)]}, ValueError, r"locations must .* with B = 2, M = 2, L = 1, got"),
        ({"shapes": [3, 4]}, ValueError, r"shapes must have shape \(L, 2\), got \(2,\)"),
        ({"shapes": [(3, 4), (2,)]}, ValueError, "shapes must have rows of one length"),
        ({"shapes": [(3, 4), (2, 2.5)]}, TypeError, "shapes must be an integer, got 2.5"),
        ({"shapes": torch.ones(2, 2)}, TypeError, "shapes must be int32 or int64, got float32"),
        ({"starts": [0]}, ValueError, r"starts must have shape \(2,\), got \(1,\)"),
        (
            {"weights": torch.zeros(2, 5, 2, 6)},
            ValueError,
            r"weights must have shape \(2, 5, 2, 2, 3\)",
        ),
        (
            {"points_per_level": [3, 3]},
            ValueError,
            r"locations must .*\(B, Q, M, K, 2\) with K = 6",
        ),
        (
            {"points_per_level": [6]},
            ValueError,
            "points_per_level must have a count for each of 2 maps",
        ),
        (
            {"points_per_level": 3},
            TypeError,
            "points_per_level must be a sequence of integers, got 3",
        ),
        ({"mode": "nearest"}, ValueError, "mode must be 'bilinear' or 'discrete', got 'nearest'"),
    ],
)
def test_bad_arguments_are_named(changes, error, message):
    arguments = dict(zip(("value", "locations", "weights"), scene(), strict=True), shapes=SHAPES)
    with pytest.raises(error, match=f"^deformable_attention: {message}"):
        deformable_attention(**arguments | changes)


@quiet_exporter
def test_sequences_of_sizes_export_to_onnx():
    def attend(value, locations, weights):
        samples = locations.flatten(3, 4), weights.flatten(3)
        return [deformable_attention(value, SHAPES, *samples, points_per_level=[2, 4])]

    other = scene(9)
    torch.testing.assert_close(Exported(attend, scene(), other, False)(*other), attend(*other))
