"""Other compilers and runtimes, on the headline cases."""

from collections.abc import Callable
from functools import partial
from typing import Any

import onnxruntime
import torch
from onnx import TensorProto, helper
from torch import Tensor

import voxops
from voxops import reference
from voxops._demo.timing import median_seconds

from . import sensors
from .cases import all_cases, all_jobs
from .measure import assert_close
from .processes import in_new_process
from .suite import Options, Table, with_progress


def _onnx_runtime(volume: Tensor, grid: Tensor, align_corners: bool) -> Callable[[], Tensor]:
    values = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [None] * 5) for name in "xgy"]
    node = helper.make_node("GridSample", ["x", "g"], ["y"], align_corners=int(align_corners))
    graph = helper.make_graph([node], "sample", values[:2], values[2:])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = torch.get_num_threads()
    # Otherwise its idle threads spin while ours are timed.
    settings.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(model.SerializeToString(), settings)
    return lambda: torch.from_numpy(session.run(None, {"x": volume.numpy(), "g": grid.numpy()})[0])


def _row(name: str, options: Options) -> list[str]:
    """Empty unless the case is a plain call, whose arguments the rivals can take."""
    ours: Any = all_cases(sensors.load(options.data))[name]().ours
    operator = name.split()[0]
    if getattr(ours, "func", None) is not getattr(voxops, operator):
        return []
    compiled = torch.compile(getattr(reference, operator))
    rivals: list[Callable[[], Any]] = [partial(compiled, *ours.args, **ours.keywords)]
    if operator == "grid_sample3d":
        rivals.append(_onnx_runtime(*ours.args, **ours.keywords))
    for rival in rivals:
        assert_close(ours(), rival())
    own, *others = median_seconds([ours, *rivals], rounds=5, budget=options.seconds)
    ratios = [f"{seconds / own:.1f}" for seconds in others]
    return [name, *ratios, ""][:3]


def run(options: Options) -> Table:
    forward = [
        name
        for name in all_cases(sensors.load(options.data))
        if name.rpartition(" ")[0] in all_jobs() and options.wants(name)
    ]
    rows = [
        in_new_process(options.threads, {}, _row, name, options) for name in with_progress(forward)
    ]
    runtime = f"ONNX Runtime {onnxruntime.__version__}"
    return Table(
        ["Case", "`torch.compile` of `voxops.reference`", runtime], list(filter(None, rows))
    )
