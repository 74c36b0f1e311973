"""Stock PyTorch's calls on our kernels."""

import itertools
import math
import subprocess
import sys
import warnings

import pytest
import torch
import torch.nn.functional as F
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

import support as s
import voxops
from voxops import _core

aten = torch.ops.aten
VOLUME = torch.randn(2, 5, 4, 5, 6, generator=torch.Generator().manual_seed(0))
GRID = torch.rand(2, 3, 1, 4, 3, generator=torch.Generator().manual_seed(1)) * 2.4 - 1.2
GRAD = VOLUME[:, :, :3, :1, :4]
POOLED, INDICES = F.adaptive_max_pool3d(VOLUME, (3, 2, 4), True)
EMPTY = torch.empty(0)


def sample(volume, grid, mode="bilinear", padding="zeros"):
    return F.grid_sample(volume, grid, mode, padding, align_corners=False)


def trained(function, *inputs):
    return s.with_gradients(function, inputs, function(*inputs).detach().cos())


def tangent_of_pooling():
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(VOLUME, VOLUME.cos())
        return forward_ad.unpack_dual(F.adaptive_max_pool3d(dual, 2)).tangent


def loss(volume, grid=GRID):
    return sample(volume, grid).square().sum()


def both_gradients(mask):
    return aten.grid_sampler_3d_backward(GRAD, VOLUME, GRID, 0, 0, True, mask)


def gradients_inside_a_function(name):
    seen = []

    def backward(_, grad):
        seen.extend(both_gradients([True, False]))
        return grad

    methods = {"forward": staticmethod(lambda _, x: x + 1), "backward": staticmethod(backward)}
    type(name, (torch.autograd.Function,), methods).apply(leaf()).sum().backward()
    return seen


def gradients_inside_a_hook():
    seen, output = [], sample(leaf(), GRID)
    output.grad_fn.register_prehook(lambda _: seen.extend(both_gradients([True, False])))
    output.sum().backward()
    return seen


def seen_by_modes():
    """The number of calls that each kind of mode sees, and the results of those dispatched."""
    functions, results = [], []

    class Functions(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            functions.append(function)
            return function(*args, **kwargs or {})

    class Dispatches(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            results.append(function(*args, **kwargs or {}))
            return results[-1]

    for mode in (Functions, Dispatches):
        with mode():
            loss(F.adaptive_max_pool3d(leaf(), 3)).backward()
    return len(functions), results


def seen_by_a_subclass():
    """Autograd's engine leaves `__torch_function__` on for the tensors that it saved."""
    functions = []

    class Watched(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            functions.append(function)
            return super().__torch_function__(function, types, args, kwargs)

    volume = leaf()
    output = sample(volume.as_subclass(Watched), GRID.as_subclass(Watched))
    assert type(output) is Watched
    output.as_subclass(torch.Tensor).sum().backward()
    return len(functions), volume.grad


def leaf():
    return VOLUME.clone().requires_grad_()


def pooled(volume):
    return F.adaptive_max_pool3d(volume, 2)


def second_derivatives(function, *inputs):
    leaves = [tensor.double().requires_grad_() for tensor in inputs]
    first = torch.autograd.grad(function(*leaves).sin().sum(), leaves, create_graph=True)
    return torch.autograd.grad(sum(grad.square().sum() for grad in first), leaves)


def batched_gradients():
    volume = leaf()
    grads = torch.stack([GRAD, -GRAD])
    return torch.autograd.grad(sample(volume, GRID), volume, grads, is_grads_batched=True)


def under(context, call):
    def wrapped():
        with context():
            return call()

    return wrapped


def compiled(function, *inputs):
    """With a graph break, after which Dynamo would trace any Python kernel."""
    torch.compiler.reset()
    graphs = []

    def backend(graph, _):
        graphs.append(str(graph.graph))
        return graph

    def step(*leaves):
        function(*leaves).sum().backward()
        return [tensor.grad for tensor in leaves]

    leaves = [tensor.clone().requires_grad_() for tensor in inputs]
    return torch.compile(step, backend=backend)(*leaves), len(graphs)


def outcome(call):
    """The tensors, or the exception; the warnings; and the kernels of ours that ran."""
    with warnings.catch_warnings(record=True) as caught, torch.autograd.profiler.profile() as run:
        warnings.simplefilter("always")
        warnings.filterwarnings("ignore", ".*torch.jit.script")  # only a first call has these
        try:
            result = call()
        except Exception as error:
            result = error
    kernels = {event.name for event in run.function_events if "voxops" in event.name}
    return result, [(w.category, str(w.message)) for w in caught], kernels


def compare_with_stock(call):
    expected, expected_warnings, _ = outcome(call)
    with voxops.accelerate():
        actual, actual_warnings, kernels = outcome(call)
    if isinstance(expected, Exception):
        assert (type(actual), str(actual)) == (type(expected), str(expected))
    else:
        torch.testing.assert_close(actual, expected, check_stride=True, equal_nan=True)
    assert actual_warnings == expected_warnings
    return kernels


TAKEN = {
    "sampling": lambda: trained(sample, VOLUME, GRID),
    "float64": lambda: trained(sample, VOLUME.double(), GRID.double()),
    "channels-last sampling": lambda: trained(sample, s.channels_last(VOLUME), GRID),
    "one channel, last": lambda: trained(sample, s.channels_last(VOLUME[:, :1]), GRID),
    "nearest": lambda: trained(lambda *a: sample(*a, "nearest", "reflection"), VOLUME, GRID),
    "a fixed grid": lambda: trained(lambda v: sample(v, GRID, padding="border"), VOLUME),
    "a fixed volume": lambda: trained(lambda g: sample(VOLUME, g), GRID),
    **{
        f"the mask {mask}": lambda mask=mask: both_gradients(mask)
        for mask in itertools.product([False, True], repeat=2)
    },
    "a Function of the same name": lambda: gradients_inside_a_function("GridSampler3D"),
    "a hook": gradients_inside_a_hook,
    "modes": seen_by_modes,
    "a subclass": seen_by_a_subclass,
    "an expanded grid": lambda: trained(lambda v: sample(v, GRID[:1].expand_as(GRID)), VOLUME),
    "a permuted grid": lambda: trained(sample, VOLUME, s.stored_as(GRID, [4, 2, 0, 3, 1])),
    "a negated view": lambda: sample(VOLUME._neg_view(), GRID._neg_view()),
    "sampling out": lambda: aten.grid_sampler_3d.out(VOLUME, GRID, 0, 1, True, out=EMPTY.clone()),
    "sampling backward out": lambda: aten.grid_sampler_3d_backward.out(
        GRAD, VOLUME, GRID, 0, 0, True, [True, True], out0=EMPTY.clone(), out1=EMPTY.clone()
    ),
    "pooling": lambda: trained(torch.nn.AdaptiveMaxPool3d((3, None, 4)), VOLUME),
    "unbatched pooling": lambda: F.adaptive_max_pool3d(VOLUME[0].bfloat16(), 2, True),
    "channels-last pooling": lambda: F.adaptive_max_pool3d(s.channels_last(VOLUME), 2, True),
    "pooling out": lambda: aten.adaptive_max_pool3d.out(
        VOLUME, (3, 2, 4), out=EMPTY.clone(), indices=INDICES * 0
    ),
    "pooling backward out": lambda: aten.adaptive_max_pool3d_backward.grad_input(
        POOLED, VOLUME, INDICES, grad_input=VOLUME.clone()
    ),
    "pooling backward, resized": lambda: aten.adaptive_max_pool3d_backward.grad_input(
        POOLED, VOLUME, INDICES, grad_input=EMPTY.clone()
    ),
    "forward mode": tangent_of_pooling,
    "vmap": lambda: torch.vmap(sample, (0, None))(torch.stack([VOLUME, -VOLUME]), GRID),
    "jacrev": lambda: torch.func.jacrev(sample)(VOLUME[:, :1], GRID),
    "jacrev of both": lambda: torch.func.jacrev(sample, (0, 1))(VOLUME[:, :1], GRID),
    "jacrev of pooling": lambda: torch.func.jacrev(pooled)(VOLUME[0]),
    "jacfwd of pooling": lambda: torch.func.jacfwd(pooled)(VOLUME[0, :1]),
    "vmap of grad": lambda: torch.vmap(torch.func.grad(loss))(torch.stack([VOLUME, -VOLUME])),
    "functionalize": lambda: torch.func.functionalize(lambda v: loss(pooled(v)))(VOLUME),
    "batched gradients": batched_gradients,
    "second derivatives": lambda: second_derivatives(sample, VOLUME, GRID),
    "second derivatives, fixed grid": lambda: second_derivatives(
        lambda v: sample(v, GRID.double()), VOLUME
    ),
    "second derivatives of pooling": lambda: second_derivatives(pooled, VOLUME),
    "a checkpoint": lambda: trained(lambda v: checkpoint(loss, v, use_reentrant=False), VOLUME),
    "autocast": under(
        lambda: torch.autocast("cpu"), lambda: trained(lambda v: loss(pooled(v)), VOLUME.bfloat16())
    ),
    "inference mode": under(torch.inference_mode, lambda: loss(pooled(VOLUME))),
    "another default device": under(lambda: torch.device("meta"), lambda: loss(pooled(VOLUME))),
    "compile": lambda: compiled(lambda v, g: sample(pooled(v), g), VOLUME, GRID),
    "a trace": lambda: len(make_fx(loss)(VOLUME, GRID).graph.nodes),
}

EDGES = {
    "bicubic": lambda: aten.grid_sampler_3d(VOLUME, GRID, 2, 0, True),
    "an unknown padding": lambda: aten.grid_sampler_3d(VOLUME, GRID, 0, 7, True),
    "mixed types": lambda: sample(VOLUME.half(), GRID),
    "integers": lambda: sample(VOLUME.int(), GRID.int()),
    "two coordinates": lambda: sample(VOLUME, GRID[..., :2]),
    "unequal batches": lambda: sample(VOLUME, GRID[:1]),
    "no voxels": lambda: sample(VOLUME[:, :, :0], GRID),
    "no samples": lambda: trained(sample, VOLUME, GRID[:, :0]),
    "pooling integers": lambda: F.adaptive_max_pool3d(INDICES, 1),
    "pooling a matrix": lambda: aten.adaptive_max_pool3d(VOLUME[0, 0], (1, 1, 1)),
    "pooling no channels": lambda: F.adaptive_max_pool3d(VOLUME[:, :0], 1),
    "a negative size": lambda: F.adaptive_max_pool3d(VOLUME, -1),
    "pooling to nothing": lambda: F.adaptive_max_pool3d(VOLUME, (0, 1, 1), True),
    "too much memory": lambda: F.adaptive_max_pool3d(VOLUME, 2**18),
    "sizes that overflow": lambda: F.adaptive_max_pool3d(VOLUME, 2**30),
    "complex numbers": lambda: sample(VOLUME.cfloat(), GRID.cfloat(), padding="border"),
    "an image": lambda: aten.grid_sampler_3d(VOLUME[0], GRID[0], 0, 1, True),
    "a tangent in sampling": lambda: torch.func.jvp(loss, (VOLUME,), (VOLUME,)),
    "a gradient of another type": lambda: aten.grid_sampler_3d_backward(
        GRAD.double(), VOLUME, GRID, 0, 0, True, [True, True]
    ),
    "out of the wrong size": lambda: aten.adaptive_max_pool3d.out(
        VOLUME, (3, 2, 4), out=torch.empty(3), indices=INDICES * 0
    ),
    "out that requires a gradient": lambda: aten.adaptive_max_pool3d.out(
        VOLUME, (3, 2, 4), out=POOLED.clone().requires_grad_(), indices=INDICES * 0
    ),
    "pooling NaN": lambda: F.adaptive_max_pool3d(VOLUME.log().log(), (3, 2, 4), True),
    "int32 indices": lambda: aten.adaptive_max_pool3d_backward(POOLED, VOLUME, INDICES.int()),
    "out of the wrong type": lambda: aten.adaptive_max_pool3d_backward.grad_input(
        POOLED, VOLUME, INDICES, grad_input=VOLUME.double()
    ),
}


@pytest.mark.parametrize("name", TAKEN)
def test_our_kernels_give_what_stock_gives(name):
    assert compare_with_stock(TAKEN[name])


@pytest.mark.parametrize("name", EDGES)
def test_edge_cases_and_errors_stay_stock(name):
    compare_with_stock(EDGES[name])


@pytest.mark.parametrize("mode", range(3))
@pytest.mark.parametrize("padding", range(3))
@pytest.mark.parametrize("wild", [*s.NON_FINITE, 1e3, 3e6, -2e9, 1e18, 1e30, 1e308])
def test_wild_coordinates_give_what_stock_gives(mode, padding, wild):
    grid = GRID.double()
    grid[0, 0, 0, :3].diagonal().fill_(wild)

    def call(aligned):
        arguments = VOLUME.double(), grid, mode, padding, aligned
        output = aten.grid_sampler_3d(*arguments)
        return output, aten.grid_sampler_3d_backward(GRAD.double(), *arguments, [True] * 2)

    compare_with_stock(lambda: [call(False), call(True)])


def test_the_default_sampling_takes_nan_coordinates_itself():
    grid = s.sprinkled(GRID, [math.nan], 0.3)
    assert compare_with_stock(lambda: trained(sample, VOLUME, grid))


def test_autograd_skips_a_fixed_grids_gradient(monkeypatch):
    grads, kernel = [], _core.grid_sample3d_backward
    monkeypatch.setattr(
        _core, "grid_sample3d_backward", lambda *args: (grads.append(args[-1]), kernel(*args))
    )
    with voxops.accelerate():
        loss(leaf()).backward()
    assert grads == [None]


SWITCHING = """
import atexit
atexit.register(lambda: print(voxops.grid_sample3d(volume.requires_grad_(), grid).requires_grad))
import threading, torch, torch.nn.functional as F, voxops
volume, grid = torch.randn(1, 4, 9, 9, 9), torch.rand(1, 9, 9, 9, 3)
def compute():
    return F.adaptive_max_pool3d(F.grid_sample(volume, grid, align_corners=True), 3)
expected, right = compute(), []
def work():
    right.extend(torch.allclose(compute(), expected, atol=1e-5) for _ in range(500))
voxops.accelerate().remove()
threads = [threading.Thread(target=work) for _ in range(3)]
for thread in threads:
    thread.start()
while any(thread.is_alive() for thread in threads):
    with voxops.accelerate():
        threads[0].join(0.0001)
    threads[0].join(0.0001)
assert right == [True] * 1500
"""


def test_handles_come_and_go_while_other_threads_compute():
    """Nor is anything unregistered at exit: the first handler is the last to run."""
    assert subprocess.check_output([sys.executable, "-c", SWITCHING], timeout=300) == b"True\n"


def test_backwards_are_ours():
    assert "voxops::grid_sample3d_backward" in compare_with_stock(TAKEN["sampling"])
    assert "voxops::adaptive_max_pool3d_backward" in compare_with_stock(TAKEN["pooling"])


def test_an_index_that_would_crash_stock_raises():
    with voxops.accelerate(), pytest.raises(IndexError):
        aten.adaptive_max_pool3d_backward(POOLED, VOLUME, INDICES + 10**12)


def test_the_last_handle_restores_stock_without_a_warning():
    def active():
        return bool(outcome(TAKEN["pooling"])[2])

    assert not active()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        first, second = voxops.accelerate(), voxops.accelerate()
    first.remove()
    first.remove()
    assert active()
    second.remove()
    assert not active()
