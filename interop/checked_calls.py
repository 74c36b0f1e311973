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
        terms, terms_backward = terms_in(name, arguments)

        def evaluate(inputs):
            return specification(**arguments | inputs)

        selects = terms == 0
        magnitudes = exact if selects else {key: value.abs() for key, value in exact.items()}
        assert_rounded(name, actual, evaluate(exact), evaluate(magnitudes).abs(), terms)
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
            assert_rounded(f"{name}'s {key} gradient", result, expected, sizes, terms_backward[key])
            compared[f"{name} backward"] += 1

        incoming = []
        if actual.requires_grad:
            actual.register_hook(lambda grad: incoming.append(grad.double()))
            for key, alias in aliases.items():
                if alias.requires_grad:
                    alias.register_hook(partial(check_gradient, key))
        return actual

    return call


def terms_in(name, arguments):
    """At most how many are summed in an element of the result, and in one of each gradient."""
    rows = len(arguments["features"])
    if name == "sparse_conv":
        outputs, inputs, *kernel = arguments["weight"].shape
        taps, sites = math.prod(kernel), len(arguments["plan"].coords)
        return taps * inputs, {"features": taps * outputs, "weight": sites, "bias": sites}
    sums = arguments.get("reduce", "sum") in ("sum", "mean")
    if name == "scatter_reduce":
        longest = int((arguments["index"] + 1).bincount(minlength=2)[1:].max())
        return longest * sums, {"features": 1}
    return min(arguments["max_points"], rows) * sums, {"features": len(arguments["boxes"])}


def assert_rounded(name, actual, exact, magnitudes, terms):
    """A sum's n roundings fall on either side, so its error grows as the root of n."""
    bound = (math.sqrt(terms) + 1) * torch.finfo().eps * magnitudes + torch.finfo().tiny
    excess = (actual.detach() - exact).abs() - (bound if terms else 0)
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
