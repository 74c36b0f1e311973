"""Clouds of different sizes in one call: each gets its own call's result, in rows of the stack."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import cKDTree

import clouds
import support as s
import voxops
from onnx_export import Calls, Exported, as_dynamic_shapes, each_exporter, quiet_exporter
from records import assert_same_bits, each_record_with
from voxops import reference

each_module = pytest.mark.parametrize("module", [voxops, reference], ids=["ours", "reference"])
each_stacked = each_record_with(lambda record: "lengths" in record.sample().arguments)

# The sizes of each cloud and of its queries. Some are empty, and one may dwarf the rest.
size_pairs = st.lists(
    st.tuples(st.sampled_from([0, 1, 2, 5, 16, 17, 300, 2300]), st.sampled_from([0, 1, 7, 60])),
    min_size=1,
    max_size=6,
)


def draw(seed, kind, pairs, beside=clouds.near):
    """Each cloud and its queries or boxes. All lie together, so a leak between them would show."""
    torch.manual_seed(seed)
    whole = [clouds.cloud(kind, 1, max(count, 1)) for count, _ in pairs]
    points = [cloud[0, :count] for cloud, (count, _) in zip(whole, pairs, strict=True)]
    return points, [beside(cloud, asked)[0] for cloud, (_, asked) in zip(whole, pairs, strict=True)]


def lengths_of(parts):
    return torch.tensor([len(part) for part in parts])


def first_rows(parts):
    return [sum(map(len, parts[:i])) if len(part) else 0 for i, part in enumerate(parts)]


def joined(results):
    return [torch.cat(column) for column in zip(*results, strict=True)]


@s.each_isa
@given(s.seeds, clouds.kinds, size_pairs, st.sampled_from([1, 3, 40]))
def test_knn_equals_a_call_for_each_cloud(seed, kind, pairs, k):
    points, queries = draw(seed, kind, pairs)
    each = [voxops.knn(*cloud, k) for cloud in zip(points, queries, strict=True)]
    expected = joined((d, i + at) for (d, i), at in zip(each, first_rows(points), strict=True))
    sizes = {"lengths": lengths_of(points), "query_lengths": lengths_of(queries)}
    assert_same_bits(voxops.knn(torch.cat(points), torch.cat(queries), k, **sizes), expected)


@s.each_isa
@given(s.seeds, clouds.kinds, size_pairs, st.sampled_from([0.1, 1.0, math.inf]))
def test_ball_query_equals_a_call_for_each_cloud(seed, kind, pairs, radius):
    points, centers = draw(seed, kind, pairs)
    each = [voxops.ball_query(*cloud, radius, 5) for cloud in zip(points, centers, strict=True)]
    expected = joined((i + at, n) for (i, n), at in zip(each, first_rows(points), strict=True))
    sizes = {"lengths": lengths_of(points), "center_lengths": lengths_of(centers)}
    actual = voxops.ball_query(torch.cat(points), torch.cat(centers), radius, 5, **sizes)
    assert_same_bits(actual, expected)


@s.each_isa
@given(s.seeds, clouds.kinds, size_pairs)
def test_points_in_boxes_equals_a_call_for_each_cloud(seed, kind, pairs):
    points, boxes = draw(seed, kind, pairs, clouds.boxes_near)
    each = zip(map(voxops.points_in_boxes, points, boxes), first_rows(boxes), strict=True)
    expected = torch.cat([torch.where(found < 0, -1, found + at) for found, at in each])
    sizes = {"lengths": lengths_of(points), "box_lengths": lengths_of(boxes)}
    assert_same_bits(voxops.points_in_boxes(torch.cat(points), torch.cat(boxes), **sizes), expected)


@s.each_isa
@given(s.seeds, clouds.kinds, size_pairs, st.sampled_from([1, 20]))
def test_sampling_equals_a_call_for_each_cloud(seed, kind, pairs, count):
    points, _ = draw(seed, kind, [(size + 1, 0) for size, _ in pairs])
    each = zip(points, first_rows(points), strict=True)
    expected = torch.stack([voxops.furthest_point_sample(cloud, count) + at for cloud, at in each])
    actual = voxops.furthest_point_sample(torch.cat(points), count, lengths=lengths_of(points))
    assert_same_bits(actual, expected)


@pytest.mark.parametrize("columns", [3, 6])
def test_one_huge_cloud_among_tiny_ones_equals_scipy(columns):
    """A further column keeps the clouds apart in SciPy's one tree."""
    lengths = torch.tensor([3] * 40 + [30_000] + [4] * 40)
    query_lengths = torch.tensor([2] * 40 + [500] + [1] * 40)
    points, queries = (torch.rand(int(n.sum()), columns).double() for n in (lengths, query_lengths))
    cloud, asked = (
        np.c_[rows.numpy(), 10 * np.repeat(np.arange(len(n)), n.numpy())]
        for rows, n in ((points, lengths), (queries, query_lengths))
    )
    tree = cKDTree(cloud)
    actual = voxops.knn(points, queries, 3, lengths=lengths, query_lengths=query_lengths)
    torch.testing.assert_close(actual, [torch.tensor(e) for e in tree.query(asked, 3)])
    if columns == 3:
        sizes = {"lengths": lengths, "center_lengths": query_lengths}
        indices, counts = voxops.ball_query(points, queries, 0.4, 8, **sizes)
        expected = [hits[:8] for hits in tree.query_ball_point(asked, 0.4, return_sorted=True)]
        assert [row[:n].tolist() for row, n in zip(indices, counts, strict=True)] == expected


@each_module
def test_what_is_not_found_is_never_another_clouds_point(module):
    points, asked = torch.tensor([[0.0, 0, 0], [0, 0, 0], [4, 0, 0]]), torch.zeros(3, 3)
    lengths, ones, inf = [2, 0, 1], (1, 1, 1), math.inf
    distances, indices = module.knn(points, asked, 2, lengths=lengths, query_lengths=ones)
    assert distances.tolist() == [[0, 0], [inf, inf], [4, inf]]
    assert indices.tolist() == [[0, 1], [0, 0], [2, 2]]
    indices, counts = module.ball_query(points, asked, 1.0, 2, lengths=lengths, center_lengths=ones)
    assert (indices.tolist(), counts.tolist()) == ([[0, 1], [0, 0], [2, 2]], [2, 0, 0])
    boxes = torch.cat([points, torch.ones(3, 4)], 1)
    first = module.points_in_boxes(asked, boxes, lengths=ones, box_lengths=[1, 1, 1])
    assert first.tolist() == [0, 1, -1]


def test_an_empty_cloud_cannot_be_sampled():
    points = torch.rand(5, 3)
    with pytest.raises(ValueError, match=r"^furthest_point_sample: lengths .* got 0 for cloud 1$"):
        voxops.furthest_point_sample(points, 2, lengths=[5, 0])
    assert voxops.furthest_point_sample(points, 0, lengths=[5, 0]).shape == (2, 0)


def names_of_lengths(record):
    return [name for name in record.sample().arguments if name.endswith("lengths")]


@each_stacked
@pytest.mark.parametrize("convert", [torch.Tensor.tolist, lambda t: tuple(t.numpy()), list])
@pytest.mark.parametrize("batch", [0, 3])
def test_lengths_may_be_a_sequence(record, convert, batch):
    arguments = record.sample(sizes={"batch": batch}).arguments
    converted = {name: convert(arguments[name]) for name in names_of_lengths(record)}
    for function in (record.function, record.reference):
        assert_same_bits(function(**arguments | converted), function(**arguments))


@each_stacked
def test_lists_of_lengths_compile_to_one_graph(record):
    torch.compiler.reset()
    compiled = torch.compile(record.function, fullgraph=True, backend="aot_eager")
    for points in (20, 30):
        arguments = record.sample(sizes={"points": points}).arguments
        arguments |= {name: arguments[name].tolist() for name in names_of_lengths(record)}
        assert_same_bits(compiled(**arguments), record.function(**arguments))


def search_both(a, b):
    lengths = [a.shape[0], b.shape[0]]
    points = torch.cat([a, b])
    return voxops.knn(points, points, 3, lengths=lengths, query_lengths=lengths)


def test_lengths_taken_from_shapes_stay_free_in_a_program():
    example, other = [torch.rand(4, 3), torch.rand(5, 3)], [torch.rand(9, 3), torch.rand(2, 3)]
    free = as_dynamic_shapes([[0], [0]])
    program = torch.export.export(Calls(search_both), (example,), dynamic_shapes=free)
    assert_same_bits(program.module()(other), search_both(*other))


@quiet_exporter
@each_exporter
def test_lengths_taken_from_shapes_stay_free_in_onnx(dynamo):
    example, other = [torch.rand(4, 3), torch.rand(5, 3)], [torch.rand(9, 3), torch.rand(2, 3)]
    exported = Exported(search_both, example, other, dynamo)
    torch.testing.assert_close(exported(*other), search_both(*other))


WRONG_LENGTHS = [
    (lambda n: n + 1, ValueError, r"must add up to the \d+ rows of \w+, got \d+$"),
    (lambda n: n + torch.tensor([-999, 999, 0]), ValueError, r"must be at least \d, got -\d+ for"),
    (lambda n: n + torch.tensor([3 << 61, 3 << 61, 1 << 62]), ValueError, "must add up"),  # wraps
    (lambda n: [-1, 2, 3], ValueError, "must not be negative, got -1$"),
    (lambda n: n[None], ValueError, r"must have shape \(B,\), got \(1, 3\)$"),
    (torch.Tensor.float, TypeError, "must be int32 or int64, got float32$"),
    (lambda n: [1.5], TypeError, r"must be an integer, got 1\.5$"),
]


@each_stacked
@pytest.mark.parametrize(("spoil", "error", "message"), WRONG_LENGTHS)
def test_wrong_lengths_are_named(record, spoil, error, message):
    arguments = record.sample().arguments
    for name in names_of_lengths(record):
        with pytest.raises(error, match=f"^{record.function.__name__}: {name} {message}"):
            record.function(**arguments | {name: spoil(arguments[name])})


@each_stacked
def test_a_batch_takes_no_lengths(record):
    arguments = record.sample().arguments
    with pytest.raises(ValueError, match=r"points .* when lengths are given, got \(1, \d+, 3\)$"):
        record.function(**arguments | {"points": arguments["points"][None]})


@each_record_with(lambda record: len(names_of_lengths(record)) == 2)
def test_both_lengths_are_needed_and_count_the_same_clouds(record):
    arguments, (first, second) = record.sample().arguments, names_of_lengths(record)
    for name in (first, second):
        with pytest.raises(TypeError, match=f"{first} and {second} must .*, got {name}=None$"):
            record.function(**arguments | {name: None})
    with pytest.raises(ValueError, match=rf"{second} must .* with B = 3, got \(1,\)$"):
        record.function(**arguments | {second: arguments[second].sum(0, keepdim=True)})
