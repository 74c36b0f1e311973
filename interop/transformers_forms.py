"""Calls the attention of each model in transformers that has one, before and after `install()`.

The last line printed is JSON: by model, the largest difference, and how often our kernel ran.
"""

import importlib
import json
import re
from pathlib import Path
from unittest import mock

import torch
import transformers

import voxops
from voxops import _core

DEFINITION = re.compile(
    r"^(?:class|def) (MultiScaleDeformableAttention|multi_scale_deformable_attention\w*)\(", re.M
)
SHAPES = [(6, 9), (3, 5)]


def call_of(model, module, form):
    """As the model's layers make it. Any layer is built now."""
    value = torch.randn(2, 69, 4, 8)
    samples = torch.rand(2, 7, 4, 2, 3, 2) * 1.4 - 0.2, torch.rand(2, 7, 4, 2, 3)
    if form == "MultiScaleDeformableAttention":
        layer, starts = getattr(module, form)(), torch.tensor([0, 54])
        return lambda: layer(value, torch.tensor(SHAPES), SHAPES, starts, *samples, 64)
    if not form.endswith("_v2"):
        return lambda: getattr(module, form)(value, SHAPES, *samples)

    owner = module
    if "self.ms_deformable_attn_core" in Path(module.__file__).read_text():
        (holder,) = (v for n, v in vars(module).items() if n.endswith("scaleDeformableAttention"))
        owner, form = holder(transformers.AutoConfig.for_model(model)), "ms_deformable_attn_core"
    arguments = value, SHAPES, *(tensor.flatten(3, 4) for tensor in samples), [2, 4]
    return lambda: torch.stack(
        [getattr(owner, form)(*arguments, method) for method in ("default", "discrete")]
    )


def check(model, form):
    module = importlib.import_module(f"transformers.models.{model}.modeling_{model}")
    call = call_of(model, module, form)
    expected = call()
    counting = mock.patch.object(_core, "deformable_attention", wraps=_core.deformable_attention)
    with counting as kernel:
        with voxops.compat.install():
            actual, calls = call(), kernel.call_count
        assert torch.equal(call(), expected)
        assert kernel.call_count == calls
    return (actual - expected).abs().max().item(), calls


if __name__ == "__main__":
    torch.manual_seed(0)
    files = sorted(Path(transformers.__file__).parent.glob("models/*/modeling_*.py"))
    forms = {f.parent.name: match[1] for f in files if (match := DEFINITION.search(f.read_text()))}
    print(f"transformers {transformers.__version__}")
    print(json.dumps({model: check(model, form) for model, form in forms.items()}))
