from dataclasses import replace
from functools import partial
from types import ModuleType

import torch
from torch import Tensor

import voxops
from voxops import reference

from ... import workloads
from ...backbones import PADDINGS, Backbone, scan_for, step
from ...case import Case, beside_peer, size_of
from ...entry import Entry
from ...gpu_cases import Gpu, Pair, Target, both_ways
from ...jobs import Job, Variant
from ...sensors import Sensors

_SQUARE = 2048  # the side at which `torch.mm` is at its best


def _backbone(name: str, train: bool, sensors: Sensors) -> Case:
    """Plans, batch normalisation and ReLU included."""
    model = Backbone(name).train(train)
    features, coords, shape = scan_for(model, name, sensors)

    def run(library: ModuleType) -> Tensor:
        output: Tensor = model(model.on(library, coords, shape), features)
        return output

    ours, peer = (partial(step, partial(run, library), model) for library in (voxops, reference))
    return Case(ours, peer, "voxops.reference", size_of([features, *model.weights]))


def _stage(channels: int, sensors: Sensors) -> tuple[Tensor, tuple[int, ...]]:
    """The sites of the stage of CenterPoint that has so many channels."""
    coords, shape = workloads.sites("centerpoint", sensors)
    grid: tuple[int, ...] = shape
    for padding in PADDINGS[: channels.bit_length() - 5]:
        coords, grid, *_ = voxops.sparse_plan(coords, grid, 3, 2, padding)
    return coords, grid


def _operands(plan: voxops.SparsePlan, channels: int) -> list[Tensor]:
    """The output has as many channels, up to 128."""
    generator = torch.Generator().manual_seed(0)
    shapes = (len(plan.coords), channels), (min(channels, 128), channels, 3, 3, 3)
    return [torch.randn(shape, generator=generator) for shape in shapes]


def _layer(channels: int, train: bool, sensors: Sensors) -> Case:
    """Beside a dense product with as many multiply-adds."""
    plan = voxops.sparse_plan(*_stage(channels, sensors), 3, submanifold=True)
    ours, exact = (partial(library.sparse_conv, plan=plan) for library in (voxops, reference))
    case = beside_peer(ours, exact, "torch.mm", *_operands(plan, channels), train=train)
    products = int((plan.sources >= 0).sum()) * channels**2 * (3 if train else 1)
    a, b = torch.randn(round(products / _SQUARE**2), _SQUARE), torch.randn(_SQUARE, _SQUARE)
    return replace(case, peer=partial(torch.mm, a, b, out=torch.empty_like(a)), exact=case.peer)


def _job(v: Variant) -> Job:
    plan = voxops.sparse_plan(*v.sites(), 3, submanifold=True)
    ours, stock = (partial(library.sparse_conv, plan=plan) for library in (voxops, reference))
    return Job(ours, stock, tuple(tensor.to(v.dtype) for tensor in _operands(plan, v.channels)))


def _on_gpu(channels: int, gpu: Gpu) -> Pair:
    coords, shape = _stage(channels, gpu.sensors)
    plan = voxops.sparse_plan(gpu.batched_sites(coords), shape, 3, submanifold=True)
    inputs = [tensor.to(gpu.device) for tensor in _operands(plan, channels)]
    ours, peer = (partial(library.sparse_conv, plan=plan) for library in (voxops, reference))
    return Pair(ours, peer, "reference", inputs, inputs)


_WAYS = {False: "sparse_conv", True: "sparse_conv with backward"}

ENTRY = Entry(
    headline={
        # CenterPoint's is timed beside spconv alone, as the reference needs half a minute.
        **{
            f"{way} second backbone": partial(_backbone, "second", train)
            for train, way in _WAYS.items()
        },
        **{
            f"{way} layer of {channels}": partial(_layer, channels, train)
            for train, way in _WAYS.items()
            for channels in (16, 32, 64, 128)
        },
    },
    jobs={"sparse_conv": _job},
    on_gpu={
        name: case
        for channels in (32, 128)
        for name, case in both_ways(
            f"sparse_conv layer of {channels}", partial(_on_gpu, channels), Target(ratio=3)
        ).items()
    },
)
