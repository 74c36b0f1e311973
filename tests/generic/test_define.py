"""`define` with optional tensors, lists of tensors, and arguments that the batch shares."""

import itertools

import pytest
import torch
from torch.autograd import forward_ad
from torch.testing import assert_close
from torch.utils import _pytree as pytree

import toy_operators as toy
from voxops._records import Sample
from voxops._records.sample import differentiate
from voxops._torch.devices import on_own_gpu
from voxops._torch.library import define
from voxops._torch.signature import Signature


def flat(function, args):
    """`function` of only the tensors among `args`, and those tensors."""
    sample = Sample({"args": args}, ())
    return sample.bind(lambda args: function(*args)), sample.tensors


@pytest.fixture(params=toy.CASES)
def case(request):
    """Ours and stock's, as functions of tensors, and the tensors."""
    ours, stock, draw = toy.CASES[request.param]
    args = draw()
    toy.calls.clear()
    return flat(ours, args)[0], *flat(stock, args)


def choices(values, count):
    """Every way to give one of `values` to each tensor, except the first value to all."""
    return list(itertools.product(values, repeat=count))[1:]


def leaves_of(tensors, wanted=None):
    wanted = wanted or [True] * len(tensors)
    return [t.detach().requires_grad_(on) for t, on in zip(tensors, wanted, strict=True)]


def test_results_without_gradients(case):
    ours, stock, tensors = case
    assert_close(ours(*tensors), stock(*tensors))


def test_any_tensor_alone_brings_in_autograd(case):
    ours, stock, tensors = case
    for wanted in choices([False, True], len(tensors)):
        leaves = leaves_of(tensors, wanted)
        assert_close(differentiate(ours, leaves), differentiate(stock, leaves))


def test_a_retained_graph_can_be_used_again(case):
    ours, _, tensors = case
    leaves = leaves_of(tensors)
    loss = sum(result.sum() for result in ours(*leaves))
    first = torch.autograd.grad(loss, leaves, retain_graph=True)
    assert_close(torch.autograd.grad(loss, leaves), first)


def test_a_saved_tensor_that_was_changed_is_noticed(case):
    ours, _, tensors = case
    for position in range(len(tensors)):
        leaves = leaves_of(tensors)
        loss = ours(*leaves)[0].sum()
        leaves[position].detach().add_(1)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()


def test_second_derivatives_through_lists():
    ours, tensors = flat(toy.gate, toy.gate_arguments())
    assert torch.autograd.gradgradcheck(ours, leaves_of(tensors), fast_mode=True)


def test_a_tangent_on_any_tensor_is_refused(case):
    ours, _, tensors = case
    for position, primal in enumerate(tensors):

        def of_one(tensor, position=position):
            return ours(*tensors[:position], tensor, *tensors[position + 1 :])

        with pytest.raises(NotImplementedError, match="forward-mode"):
            torch.func.jvp(of_one, (primal,), (primal,))
        with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="forward-mode"):
            of_one(forward_ad.make_dual(primal, primal))


def test_forward_mode_is_refused_through_the_dispatcher_too():
    scale, rows, weight, bias = toy.affine_arguments()
    with pytest.raises(NotImplementedError, match="forward-mode"):
        torch.func.jvp(
            lambda b: torch.ops.voxops_toy.affine(scale, rows, weight, b), (bias,), (bias,)
        )


def test_any_tensor_that_needs_the_dispatcher_gets_it(case):
    """A subclass sees the operator only if the call does not go straight to the kernel."""
    ours, _, tensors = case
    seen = []

    class Watched(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            seen.append(getattr(function, "namespace", None))
            return super().__torch_function__(function, types, args, kwargs)

    for position, tensor in enumerate(tensors):
        ours(*tensors[:position], tensor.as_subclass(Watched), *tensors[position + 1 :])
    assert seen.count("voxops_toy") == len(tensors)


@pytest.mark.parametrize("name", toy.CASES)
def test_autocast_reaches_every_tensor(name):
    ours, stock, draw = toy.CASES[name]
    args = draw(dtype=torch.bfloat16)
    with torch.autocast("cpu"):
        actual = ours(*args)
    assert_close(actual, stock(*pytree.tree_map_only(torch.Tensor, torch.Tensor.float, args)))


def mapped_inputs(tensors, axes):
    return [
        t if axis is None else torch.stack([t, -2 * t, t.cos()], axis)
        for t, axis in zip(tensors, axes, strict=True)
    ]


def test_vmap_of_any_tensors_and_its_gradients(case):
    ours, stock, tensors = case
    for axes in choices([None, 0, 1], len(tensors)):
        leaves = leaves_of(mapped_inputs(tensors, axes))
        assert_close(*(differentiate(torch.vmap(f, axes), leaves) for f in (ours, stock)))


def test_per_sample_gradients_of_any_tensors(case):
    ours, stock, tensors = case

    def gradients(function):
        def loss(*tensors):
            return sum(result.sin().sum() for result in function(*tensors))

        return torch.func.grad(loss, tuple(range(len(tensors))))

    for axes in choices([None, 0], len(tensors)):
        inputs = mapped_inputs(tensors, axes)
        assert_close(*(torch.vmap(gradients(f), axes)(*inputs) for f in (ours, stock)))


def test_nested_vmap_over_rows_and_weights():
    args = toy.affine_arguments()
    inputs = mapped_inputs(args[1:], (0, 0, None))
    results = [
        torch.vmap(torch.vmap(flat(f, args)[0], (0, None, None)), (None, 0, None))(*inputs)
        for f in (toy.affine, toy.stock_affine)
    ]
    assert_close(*results)


@pytest.mark.parametrize(
    ("axes", "wanted", "forward", "backward"),
    [((0, None, None), 0, 1, 1), ((0, None, None), 1, 1, 3), ((0, 0, None), 0, 3, 3)],
    ids=["folded", "a sum over the batch", "a mapped weight"],
)
def test_vmap_loops_only_where_it_must(axes, wanted, forward, backward):
    ours, tensors = flat(toy.affine, toy.affine_arguments())
    toy.calls.clear()
    gradient = torch.func.grad(lambda *inputs: ours(*inputs)[0].sin().sum(), wanted)
    torch.vmap(gradient, axes)(*mapped_inputs(tensors, axes))
    assert toy.calls == ["affine"] * forward + ["affine_backward"] * backward


def test_compile_has_the_same_gradients(case):
    ours, stock, tensors = case
    torch.compiler.reset()
    compiled = torch.compile(ours, fullgraph=True, backend="aot_eager")
    leaves = leaves_of(tensors)
    assert_close(differentiate(compiled, leaves), differentiate(stock, leaves))


@pytest.mark.parametrize(
    ("op", "args", "name"),
    [
        ("affine", (1.0, torch.ones(1), torch.ones(1), torch.ones(1, device="meta")), "bias"),
        ("gate", (1, [torch.ones(1), torch.ones(1, device="meta")], None), r"levels\[1\]"),
    ],
)
def test_the_gpu_kernel_checks_the_device_of_every_tensor(op, args, name):
    signature = Signature(getattr(torch.ops.voxops_toy, op).default._schema)
    kernel = on_own_gpu(op, signature, pytest.fail, pytest.fail)
    with pytest.raises(ValueError, match=f"^{op}: {name} must be on cpu like the others, got meta"):
        kernel(*args)


def test_sizes_that_overflow_name_the_tensors_in_a_list():
    def allocate(levels, size):
        return levels[0].new_empty(size, size)

    kernels = dict.fromkeys(("allocate", "native", "portable"), allocate)
    grow = define("grow(Tensor[] levels, SymInt size) -> Tensor", library=toy.LIBRARY, **kernels)
    with pytest.raises(ValueError, match=r"got levels of shape \[\(2,\), \(3,\)\], size="):
        grow([torch.ones(2), torch.ones(3)], 2**62)


@pytest.mark.parametrize("arguments", ["Tensor x, int k=1", "Tensor x, *, int k"])
def test_a_schema_with_defaults_or_keywords_is_refused(arguments):
    kernels = dict.fromkeys(("allocate", "native", "portable"), torch.clone)
    with pytest.raises(ValueError, match="no keyword or default arguments"):
        define(f"refused({arguments}) -> Tensor", library=toy.LIBRARY, **kernels)
