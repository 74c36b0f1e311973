"""Runs a script, and compares each call that `voxops.compat` makes with `voxops.reference`.

    python checked_calls.py SCRIPT [ARGUMENTS]

A difference raises. The last line printed is JSON: how many calls of each kind had a result that
was not empty, and so had something to compare.
"""

import inspect
import json
import runpy
import sys
from collections import Counter

import torch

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


def check_every_operator():
    for module_name, module in list(sys.modules.items()):
        if module_name.startswith(("voxops.compat._mmcv.", "voxops.compat._common.")):
            for name, value in list(vars(module).items()):
                if inspect.isfunction(value) and value in SPECIFICATIONS:
                    setattr(module, name, checked(value))


if __name__ == "__main__":
    check_every_operator()
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")
    print(json.dumps(+compared))
