"""Runs a script, and compares each call that the drop-ins make with `voxops.reference`.

    python checked_calls.py SCRIPT [ARGUMENTS]

A difference raises. The last line printed is JSON: how many calls of each kind had a result that
was not empty, and so had something to compare.
"""

import inspect
import json
import math
import runpy
import sys
from collections import Counter
from functools import partial

import torch

import voxops
from voxops._records import all_records
from voxops.ops.boxes.box_iou import overlap_bev
from voxops.reference.boxes.box_iou import _overlap_bev


def tolerances_of(record):
    if record.tolerance is None:
        return {"rtol": 0, "atol": 0}
    return {"rtol": torch.finfo().eps, "atol": 0} if record.tolerance == 0 else {}


# By function: its reference, and the tolerances for `assert_close`.
SPECIFICATIONS = {
    overlap_bev: (_overlap_bev, {}),
    **{record.function: (record.reference, tolerances_of(record)) for record in all_records()},
}

IN_FLOAT64 = {voxops.roiaware_pool3d, voxops.scatter_reduce, voxops.sparse_conv}
VALUES = "features", "weight", "bias"  # their arguments that may need a gradient

compared = Counter()


def checked(operator):
    name = operator.__name__
    specification, tolerance = SPECIFICATIONS[operator]

    def call(*args, **kwargs):
        actual = operator(*args, **kwargs)
        with torch.no_grad():
            expected = specification(*args, **kwargs)
        torch.testing.assert_close(actual, expected, **tolerance, msg=lambda why: f"{name}: {why}")
        first = actual[0] if isinstance(actual, tuple) else actual
        compared[name] += first.numel() > 0
        if name == "roipoint_pool3d":
            compared["boxes with points pooled"] += int(actual[1].count_nonzero())
        if name == "nms_bev":
            compared["boxes suppressed"] += len(args[0]) - len(actual)
        if first.requires_grad:
            first.grad_fn.register_hook(gradient_check(name, specification, args))
        return actual

    return call


def gradient_check(name, specification, args):
    """Of the first argument's gradient, which is the only one that these models ask for."""
    features, *others = (arg.detach().clone() for arg in args)

    def pulled_back(grad):
        leaf = features.double().requires_grad_()
        with torch.enable_grad():
            return torch.autograd.grad(specification(leaf, *others), leaf, grad.double())[0]

    def hook(grad_inputs, grad_outputs):
        (actual,) = (grad for grad in grad_inputs if grad is not None)
        # Each is a float32 sum of n terms, whose error is at most n roundings of their magnitudes.
        terms = others[0].flatten().bincount().max() + 1
        bound = terms * torch.finfo().eps / 2 * pulled_back(grad_outputs[0].abs())
        error = (actual - pulled_back(grad_outputs[0])).abs()
        assert (error <= bound + torch.finfo().tiny).all(), f"{name}'s gradient: {error.max()}"
        compared[f"{name} backward"] += 1

    return hook


def checked_in_float64(operator):
    """For an operator that sums or selects. Checks the gradient of each argument that has one."""
    name, signature = operator.__name__, inspect.signature(operator)
    specification, _ = SPECIFICATIONS[operator]

    def call(*args, **kwargs):
        arguments = signature.bind(*args, **kwargs).arguments
        if arguments.get("return_indices"):  # it only selects
            return checked(operator)(*args, **kwargs)
        values = {key: arguments[key] for key in VALUES if arguments.get(key) is not None}
        # Hooks on an alias see only this call's share of a gradient.
        aliases = {key: value.view_as(value) for key, value in values.items()}
        actual = operator(**arguments | aliases)
        exact = {key: value.detach().double() for key, value in values.items()}
        roundings, roundings_backward = roundings_in(name, arguments, actual)

        def evaluate(inputs):
            return specification(**arguments | inputs)

        selects = arguments.get("reduce") in ("max", "min")
        magnitudes = exact if selects else {key: value.abs() for key, value in exact.items()}
        assert_rounded(name, actual, evaluate(exact), evaluate(magnitudes).abs(), roundings)
        compared[name] += actual.numel() > 0
        if name == "roiaware_pool3d":
            compared["cells with points pooled"] += int(actual.any(-1).sum())

        def pulled_back(inputs, key, grad):
            leaf = inputs[key].clone().requires_grad_()
            with torch.enable_grad():
                return torch.autograd.grad(evaluate(inputs | {key: leaf}), leaf, grad)[0]

        def check_gradient(key, result):
            expected = pulled_back(exact, key, incoming[0])
            sizes = pulled_back(magnitudes, key, incoming[0].abs())
            label = f"{name}'s {key} gradient"
            assert_rounded(label, result, expected, sizes, roundings_backward[key])
            compared[f"{name} backward"] += 1

        incoming = []
        if actual.requires_grad:
            actual.register_hook(lambda grad: incoming.append(grad.double()))
            for key, alias in aliases.items():
                if alias.requires_grad:
                    alias.register_hook(partial(check_gradient, key))
        return actual

    return call


def roundings_in(name, arguments, result):
    """How many epsilons of its terms' magnitudes a result may be off by, and each gradient."""

    def unrelated(terms):  # their roundings fall on either side
        return math.sqrt(terms) + 1

    rows = len(arguments["features"])
    if name == "sparse_conv":
        outputs, inputs, *kernel = arguments["weight"].shape
        taps, sites = math.prod(kernel), len(arguments["plan"].coords)
        terms = {"features": taps * outputs, "weight": sites, "bias": sites}
        return unrelated(taps * inputs), {key: unrelated(count) for key, count in terms.items()}
    sums = arguments.get("reduce", "sum") in ("sum", "mean")
    if name == "scatter_reduce":
        # A ball's spare slots repeat a term, and so its rounding: each addition counts in full.
        lengths = (arguments["index"] + 1).bincount(minlength=len(result) + 1)[1:]
        return lengths.view(-1, *[1] * (result.ndim - 1)) / 2 * sums, {"features": unrelated(1)}
    longest = min(arguments["max_points"], rows)
    return unrelated(longest) * sums, {"features": unrelated(len(arguments["boxes"]))}


def assert_rounded(name, actual, exact, magnitudes, roundings):
    bound = roundings * (torch.finfo().eps * magnitudes + torch.finfo().tiny)
    excess = (actual.detach() - exact).abs() - bound
    assert actual.shape == exact.shape, name
    assert (excess <= 0).all(), f"{name}: {excess.max()} beyond its rounding"


def check_every_operator():
    for module_name, module in list(sys.modules.items()):
        if module_name.startswith(("voxops.compat.", "voxops.nn.")):
            for name, value in list(vars(module).items()):
                if inspect.isfunction(value) and value in SPECIFICATIONS:
                    wrap = checked_in_float64 if value in IN_FLOAT64 else checked
                    setattr(module, name, wrap(value))


if __name__ == "__main__":
    check_every_operator()
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")
    print(json.dumps(+compared))
