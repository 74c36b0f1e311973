"""Exports a function of tensors to ONNX, and runs it in ONNX Runtime."""

import tempfile
from pathlib import Path

import onnx
import onnxruntime
import pytest
import torch

each_exporter = pytest.mark.parametrize(
    "dynamo",
    [pytest.param(True, marks=pytest.mark.exhaustive), False],
    ids=["dynamo", "torchscript"],
)
quiet_exporter = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::FutureWarning", "ignore::torch.jit.TracerWarning"
)


class Calls(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, tensors):
        return self.function(*tensors)


def differing_axes(tensors, others):
    return [
        [axis for axis in range(a.ndim) if a.shape[axis] != b.shape[axis]]
        for a, b in zip(tensors, others, strict=True)
    ]


def as_dynamic_shapes(axes):
    """For `Calls`."""
    return [[dict.fromkeys(free, torch.export.Dim.DYNAMIC) for free in axes]]


class Exported:
    """`function` as an ONNX model. The axes in which `example` and `other` differ are free."""

    def __init__(self, function, example, other, dynamo):
        self._names = [f"input{i}" for i in range(len(example))]
        axes = differing_axes(example, other)
        if dynamo:
            options = {"dynamic_shapes": as_dynamic_shapes(axes)}
        else:
            pairs = zip(self._names, axes, strict=True)
            options = {"dynamic_axes": {n: {a: f"{n}_{a}" for a in free} for n, free in pairs}}
        with tempfile.TemporaryDirectory() as folder:
            path = str(Path(folder, "model.onnx"))
            torch.onnx.export(
                Calls(function).eval(),
                (list(example),),
                path,
                input_names=self._names,
                opset_version=20,
                dynamo=dynamo,
                verbose=False,
                **options,
            )
            model = onnx.load(path)
        onnx.checker.check_model(model)
        assert {node.domain for node in model.graph.node} == {""}
        self.operators = {node.op_type for node in model.graph.node}
        self._session = onnxruntime.InferenceSession(model.SerializeToString())

    def __call__(self, *tensors):
        given = dict(zip(self._names, tensors, strict=True))
        used = {input.name: given[input.name].numpy() for input in self._session.get_inputs()}
        return [torch.from_numpy(output) for output in self._session.run(None, used)]
