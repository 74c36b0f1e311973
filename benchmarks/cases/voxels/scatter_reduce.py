from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

import voxops

from ... import workloads
from ...case import Case, beside_peer
from ...entry import Entry
from ...gpu_cases import NO_TARGET, Gpu, Pair, both_ways
from ...jobs import Job, Variant
from ...sensors import Sensors

_CHANNELS = {"max": 64, "mean": 3}  # a pillar encoder's features, and its points' centroids


def _both(index: Tensor, reduce: str) -> list[Callable[..., Tensor]]:
    size = int(index.max()) + 1

    def stock(rows: Tensor) -> Tensor:
        cells, each = rows.new_zeros(size, rows.shape[1]), index[:, None].expand_as(rows)
        return cells.scatter_reduce(
            0, each, rows, reduce.replace("max", "amax"), include_self=False
        )

    return [partial(voxops.scatter_reduce, index=index, size=size, reduce=reduce), stock]


def _untied(rows: int, channels: int) -> Tensor:
    """torch shares a gradient among equal maxima, and with a cell's initial zero."""
    generator = torch.Generator().manual_seed(0)
    ranks = torch.stack([torch.randperm(rows, generator=generator) for _ in range(channels)], 1)
    return ranks / rows + 1


def points_in_pillars(reduce: str, sensors: Sensors) -> tuple[Tensor, Tensor]:
    """Each point's features, and its pillar."""
    index = voxops.unique_voxels(workloads.cells("pillars", sensors)[0])[1]
    return _untied(len(index), _CHANNELS[reduce]), index


def _headline(reduce: str, train: bool, sensors: Sensors) -> Case:
    features, index = points_in_pillars(reduce, sensors)
    ours, peer = _both(index, reduce)
    return beside_peer(ours, peer, "Tensor.scatter_reduce", features, train=train)


def _job(v: Variant) -> Job:
    rows = v.batch * v.elements
    ours, stock = _both(torch.randint(rows // 8, (rows,)), "mean")
    return Job(ours, stock, (torch.randn(rows, v.channels, dtype=v.dtype),))


def _on_gpu(gpu: Gpu) -> Pair:
    index = voxops.unique_voxels(gpu.batched_sites(workloads.cells("pillars", gpu.sensors)[0]))[1]
    ours, peer = _both(index, "max")
    inputs = [_untied(len(index) // gpu.batch, 64).to(gpu.device).repeat(gpu.batch, 1)]
    return Pair(ours, peer, "Tensor.scatter_reduce", inputs, inputs)


ENTRY = Entry(
    headline={
        f"scatter_reduce {'with backward ' * train}{reduce} pillars": partial(
            _headline, reduce, train
        )
        for reduce in _CHANNELS
        for train in (False, True)
    },
    jobs={"scatter_reduce": _job},
    on_gpu=both_ways("scatter_reduce max", _on_gpu, NO_TARGET),
)
