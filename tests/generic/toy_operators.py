"""Operators in stock PyTorch, registered by `define`, with signatures that no released one has.

Their kernels compute without autograd, so a gradient can only come from the registered formula.
"""

import torch

from voxops._torch.autograd import save_arguments, saved_arguments
from voxops._torch.library import define

LIBRARY = torch.library.Library("voxops_toy", "DEF")

calls = []  # the name of each kernel that has run


def _kernel(name, function):
    def kernel(*args):
        calls.append(name)
        with torch.no_grad():
            return function(*args)

    return kernel


def _define(schema, function, allocate, **options):
    name = schema.partition("(")[0]
    kernels = {"native": _kernel(name, function), "portable": _kernel(f"portable {name}", function)}
    return define(schema, allocate=allocate, library=LIBRARY, **kernels, **options)


# A number comes first, the weight and the bias are shared by the batch, and the bias is optional.


def stock_affine(scale, rows, weight, bias):
    """(B, N, C), (C, D) and (D,) to (B, N, D)."""
    output = scale * rows @ weight
    return output if bias is None else output + bias


def _affine_gradients(scale, grad, rows, weight, for_rows, for_weight, for_bias):
    return (
        scale * grad @ weight.T if for_rows else None,
        scale * rows.flatten(0, 1).T @ grad.flatten(0, 1) if for_weight else None,
        grad.sum((0, 1)) if for_bias else None,
    )


def _allocate_affine_gradients(scale, grad, rows, weight, *wanted):
    shapes = rows.shape, weight.shape, weight.shape[1:]
    return tuple(
        rows.new_empty(shape) if on else None for shape, on in zip(shapes, wanted, strict=True)
    )


def _differentiate_affine(ctx, grad):
    scale, rows, weight, _ = saved_arguments(ctx)
    return None, *affine_backward(scale, grad, rows, weight, *ctx.needs_input_grad[1:])


affine = _define(
    "affine(float scale, Tensor rows, Tensor weight, Tensor? bias) -> Tensor",
    stock_affine,
    lambda scale, rows, weight, bias: rows.new_empty(*rows.shape[:2], weight.shape[1]),
    save=save_arguments,
    backward=_differentiate_affine,
    autocast_to_float32=("rows", "weight", "bias"),
    shared=("weight", "bias"),
)

affine_backward = _define(
    "affine_backward(float scale, Tensor grad, Tensor rows, Tensor weight, bool for_rows,"
    " bool for_weight, bool for_bias) -> (Tensor?, Tensor?, Tensor?)",
    _affine_gradients,
    _allocate_affine_gradients,
    shared=("weight",),
    sums_over_batch=lambda *args: any(args[-2:]),
)


# Lists of tensors, as an argument and as the result.


def stock_gate(power, levels, mask):
    """Each of `levels`, (B, N, any), to that power and times `mask`, (B, N, 1)."""
    return [level**power if mask is None else level**power * mask for level in levels]


def _differentiate_gate(ctx, grads):
    power, levels, mask = saved_arguments(ctx)
    _, for_levels, for_mask = ctx.needs_input_grad
    pairs = list(zip(grads, levels, strict=True))
    slopes = [grad * power * level ** (power - 1) for grad, level in pairs]
    slopes = slopes if mask is None else [slope * mask for slope in slopes]
    return (
        None,
        [slope if on else None for slope, on in zip(slopes, for_levels, strict=True)],
        sum((g * level**power).sum(2, keepdim=True) for g, level in pairs) if for_mask else None,
    )


gate = _define(
    "gate(int power, Tensor[] levels, Tensor? mask) -> Tensor[]",
    stock_gate,
    lambda power, levels, mask: [level.new_empty(level.shape) for level in levels],
    save=save_arguments,
    backward=_differentiate_gate,
    autocast_to_float32=("levels", "mask"),
)


def _lacking(*_):
    raise NotImplementedError("no kernel")


# The device lacks what this one needs, so it falls back to the CPU.
gate_on_cpu = define(
    "gate_on_cpu(int power, Tensor[] levels, Tensor? mask) -> Tensor[]",
    allocate=lambda power, levels, mask: [level.new_empty(level.shape) for level in levels],
    native=stock_gate,
    portable=_lacking,
    library=LIBRARY,
)


def affine_arguments(bias=True, dtype=torch.float64):
    rows, weight, offsets = (torch.randn(size, dtype=dtype) for size in ((2, 5, 3), (3, 4), (4,)))
    return 0.5, rows, weight, offsets if bias else None


def gate_arguments(mask=True, dtype=torch.float64):
    *levels, weights = (torch.randn(2, 5, width, dtype=dtype) for width in (3, 4, 1))
    return 3, levels, weights if mask else None


# By name: the operator, the same in stock PyTorch, and what draws their arguments.
CASES = {
    "affine": (affine, stock_affine, affine_arguments),
    "affine, no bias": (affine, stock_affine, lambda **kw: affine_arguments(False, **kw)),
    "gate": (gate, stock_gate, gate_arguments),
    "gate, no mask": (gate, stock_gate, lambda **kw: gate_arguments(False, **kw)),
}
