"""torch_scatter's reductions, against a loop over the elements."""

import itertools
import math

import pytest
import torch

from voxops.compat import install, torch_scatter

NAN, INF = math.nan, math.inf
REDUCTIONS = ["sum", "mean", "mul", "max", "min"]

# The shape of `src`, that of `index`, the shape to which that broadcasts, and `dim`.
FORMS = [
    ((9,), (9,), (9,), -1),
    ((9, 3), (9,), (9, 1), 0),
    ((9, 3), (9, 1), (9, 1), 0),
    ((9, 3), (9, 3), (9, 3), 0),
    ((2, 9, 3), (9,), (1, 9, 1), 1),
    ((2, 9, 3), (2, 9), (2, 9, 1), -2),
    ((2, 9), (9,), (1, 9), -1),
]


def by_loop(src, index, dim, size, reduce):
    """The values, which have gradients, and the first place of each."""
    shape = list(src.shape)
    shape[dim] = size
    values, places = src.new_full(shape, int(reduce == "mul")), torch.full(shape, src.shape[dim])
    lines, cells = src.movedim(dim, -1), index.expand_as(src).movedim(dim, -1)
    for *line, cell in itertools.product(*map(range, values.movedim(dim, -1).shape)):
        (members,) = torch.where(cells[tuple(line)] == cell)
        if len(members) > 0:
            items = lines[tuple(line)][members]
            if reduce in ("max", "min"):
                first = items.tolist().index(getattr(items, reduce)().item())
                value, places.movedim(dim, -1)[(*line, cell)] = items[first], members[first]
            elif reduce == "mean":
                value = items.mean() if src.is_floating_point() else items.sum() // len(items)
            else:
                value = items.sum() if reduce == "sum" else items.prod()
            values.movedim(dim, -1)[(*line, cell)] = value
    return values, places


@pytest.mark.parametrize("reduce", REDUCTIONS)
@pytest.mark.parametrize("dtype", [torch.float64, torch.int64], ids=str)
def test_every_form_of_index(reduce, dtype):
    for shape, index_shape, aligned, dim in FORMS:
        src, index = torch.randint(-3, 3, shape).to(dtype), torch.randint(4, index_shape)
        src.requires_grad_(dtype.is_floating_point)
        values, places = by_loop(src, index.view(aligned), dim, 5, reduce)
        actual = getattr(torch_scatter, f"scatter_{reduce}")(src, index, dim, dim_size=5)
        if reduce in ("max", "min"):
            actual, winners = actual
            torch.testing.assert_close(winners, places, check_stride=True)
        torch.testing.assert_close(actual, values, check_stride=True)
        fitted = torch_scatter.scatter(src, index, dim, reduce=reduce)
        torch.testing.assert_close(fitted, values.narrow(dim, 0, index.max() + 1))
        if src.requires_grad:
            grad = torch.randn_like(values)
            torch.testing.assert_close(
                *(torch.autograd.grad(y, src, grad) for y in (actual, values))
            )


def test_a_segments_mean_of_integers_is_rounded_toward_zero():
    means = torch_scatter.segment_csr(torch.tensor([-1, -2]), torch.tensor([0, 2]), reduce="mean")
    assert means.tolist() == [-1]


def test_large_integers_are_exact():
    src = torch.tensor([2**62, 2**62 + 1])
    assert torch_scatter.scatter_max(src, torch.tensor([0, 0]))[0].tolist() == [2**62 + 1]


@pytest.mark.parametrize(("reduce", "sign"), [("max", 1), ("min", -1)])
def test_nan_and_the_worst_infinity_are_passed_over(reduce, sign):
    src = (sign * torch.tensor([NAN, -2, -INF, NAN, INF])).requires_grad_()
    values, places = getattr(torch_scatter, f"scatter_{reduce}")(src, torch.tensor([0, 0, 1, 2, 3]))
    assert ((sign * values).tolist(), places.tolist()) == ([-2, 0, 0, INF], [1, 5, 5, 4])
    assert torch.autograd.grad(values.sum(), src)[0].tolist() == [0, 1, 0, 0, 1]


@pytest.mark.parametrize(
    ("reduce", "expected"),
    [
        ("add", [8, 6, -2]),
        ("mean", [4, 6, -2]),
        ("mul", [12, 9, -2]),
        ("max", [4, 3, -2]),
        ("min", [1, 3, -2]),
    ],
)
def test_out_takes_part_in_place(reduce, expected):
    src, index = torch.tensor([1.0, 4, 3]), torch.tensor([0, 0, 1])
    out = torch.tensor([3.0, 3, -2])
    assert torch_scatter.scatter(src, index, 0, out, reduce=reduce) is out
    assert out.tolist() == expected


def test_only_a_value_that_beats_out_has_a_place():
    src, out = torch.tensor([1.0, 4, 3], requires_grad=True), torch.tensor([3.0, 3, -2])
    assert torch_scatter.scatter_max(src, torch.tensor([0, 0, 1]), out=out)[1].tolist() == [1, 3, 3]
    assert torch.autograd.grad(out.sum(), src)[0].tolist() == [0, 1, 0]


@pytest.mark.parametrize("reduce", REDUCTIONS)
@pytest.mark.parametrize("shape", [(0, 3), (2, 0)], ids=str)
def test_no_elements(reduce, shape):
    src, index = torch.ones(shape), torch.zeros(shape[0], dtype=torch.int64)
    assert torch_scatter.scatter(src, index, 0, reduce=reduce).shape == (min(shape[0], 1), shape[1])
    padded = torch_scatter.scatter(src, index, 0, dim_size=2, reduce=reduce)
    assert torch.equal(padded, torch.full((2, shape[1]), float(reduce == "mul")))


@pytest.mark.parametrize("reduce", ["sum", "mean", "max", "min"])
@pytest.mark.parametrize("batched", [False, True])
def test_segments(reduce, batched):
    src, indptr = torch.randn(2, 7, 3), torch.tensor([[1, 3, 3, 6], [0, 1, 5, 7]])

    def reduced(rows):
        name = {"max": "amax", "min": "amin"}.get(reduce, reduce)
        return getattr(rows, name)(0) if len(rows) else torch.zeros(3)

    runs = [
        [rows[a:b] for a, b in itertools.pairwise(ends)]
        for rows, ends in zip(src, indptr, strict=True)
    ]
    expected = torch.stack([torch.stack([*map(reduced, sample)]) for sample in runs])
    if not batched:
        src, indptr, expected = src[0], indptr[0], expected[0]
    torch.testing.assert_close(torch_scatter.segment_csr(src, indptr, reduce=reduce), expected)
    out = torch.full_like(expected, 9)
    torch_scatter.segment_csr(src, indptr, out, reduce)
    torch.testing.assert_close(out, expected)


@pytest.mark.parametrize(
    ("index", "options", "error", "message"),
    [
        ([0, -1], {}, IndexError, r"index must lie in \[0, 1\), got -1"),
        ([0, 2], {"dim_size": 2}, IndexError, r"index must lie in \[0, 2\), got 2"),
        ([0, 0, 0], {}, ValueError, r"index must broadcast to \(2, 2\) along axis 1"),
        ([0.0, 0], {}, TypeError, "index must be int32 or int64"),
        ([0, 0], {"dim": 2}, IndexError, "dim must be an axis of src"),
        ([0, 0], {"out": torch.ones(3, 1)}, ValueError, "out must have shape"),
        ([0, 0], {"reduce": "median"}, ValueError, "reduce must be 'sum', "),
    ],
)
def test_bad_input_is_named(index, options, error, message):
    with pytest.raises(error, match=f"scatter: {message}"):
        torch_scatter.scatter(torch.ones(2, 2), torch.tensor(index), **options)


def test_install_gives_the_module():
    with install():
        from torch_scatter import scatter_add

        assert scatter_add is torch_scatter.scatter_sum
        with pytest.raises(ImportError, match="scatter_std is not provided by voxops"):
            exec("from torch_scatter import scatter_std")
