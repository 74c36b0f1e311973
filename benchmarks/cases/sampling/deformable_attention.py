import math
from collections.abc import Sequence
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

import voxops

from ... import workloads
from ...case import Case, beside_peer
from ...entry import Entry
from ...gpu_cases import NO_TARGET, Gpu, GpuCase, Pair, Target, both_ways
from ...jobs import Job, Variant
from ...sensors import Sensors
from ...stock import as_images

WORKLOADS = "spatial", "temporal", "encoder", "decoder"
_Shapes = Sequence[tuple[int, int]]


def _ours(shapes: _Shapes | Tensor, value: Tensor, locations: Tensor, weights: Tensor) -> Tensor:
    return voxops.deformable_attention(value, shapes, locations, weights)


def _by_grid_sample(shapes: _Shapes, value: Tensor, locations: Tensor, weights: Tensor) -> Tensor:
    """What models do without a kernel: each head is an image, and all samples are held at once."""
    batches, queries, heads = weights.shape[:3]
    grids = (2 * locations - 1).transpose(1, 2).flatten(0, 1).unbind(2)
    images = [
        image.reshape(batches * heads, -1, *image.shape[2:])
        for image in as_images(value.flatten(2), shapes)
    ]
    samples = [
        F.grid_sample(*pair, align_corners=False) for pair in zip(images, grids, strict=True)
    ]
    scales = weights.transpose(1, 2).reshape(batches * heads, 1, queries, -1)
    sums = (torch.stack(samples, 3).flatten(3) * scales).sum(3)
    return sums.view(batches, -1, queries).mT.contiguous()


def _headline(name: str, train: bool, sensors: Sensors) -> Case:
    shapes, inputs = workloads.deformable_attention(name, sensors)
    ours, peer = partial(_ours, shapes), partial(_by_grid_sample, shapes)
    return beside_peer(ours, peer, "F.grid_sample", *inputs, train=train)


def _job(v: Variant) -> Job:
    """Each pixel of one map asks for four samples around itself, in two heads."""
    side = math.isqrt(v.elements)
    centres = (
        F.affine_grid(torch.eye(2, 3)[None], [1, 1, side, side], False).view(-1, 1, 1, 1, 2) / 2
        + 0.5
    )
    locations = centres + 2 / side * torch.randn(v.batch, side**2, 2, 1, 4, 2)
    inputs = (
        torch.randn(v.batch, side**2, 2, v.channels),
        locations,
        torch.rand(locations.shape[:-1]),
    )
    functions = (partial(function, [(side, side)]) for function in (_ours, _by_grid_sample))
    return Job(next(functions), next(functions), tuple(tensor.to(v.dtype) for tensor in inputs))


def _on_gpu(name: str, gpu: Gpu) -> Pair:
    shapes, inputs = workloads.deformable_attention(name, gpu.sensors)
    placed, table = gpu.batched(*inputs), torch.tensor(shapes, device=gpu.device)
    return Pair(
        partial(_ours, table), partial(_by_grid_sample, shapes), "F.grid_sample", placed, placed
    )


def _gpu_cases() -> dict[str, GpuCase]:
    cases: dict[str, GpuCase] = {}
    for name in WORKLOADS:
        cases |= both_ways(
            f"deformable_attention {name}",
            partial(_on_gpu, name),
            Target(ratio=15),
            repeatable=NO_TARGET if name == "encoder" else None,
        )
    return cases


ENTRY = Entry(
    headline={
        f"deformable_attention {'with backward ' * train}{name}": partial(_headline, name, train)
        for train in (False, True)
        for name in WORKLOADS
    },
    jobs={"deformable_attention": _job},
    on_gpu=_gpu_cases(),
)
