from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

import voxops
from voxops import reference

from ... import workloads
from ...case import Case, beside_peer
from ...entry import Entry
from ...gpu_cases import NO_TARGET, Gpu, Pair, both_ways
from ...jobs import Job, Variant
from ...sensors import Sensors


def _pools(coords: Tensor, shape: tuple[int, ...]) -> list[Callable[..., Tensor]]:
    plan = voxops.sparse_plan(coords, shape, 2, 2)
    return [partial(library.sparse_max_pool, plan=plan) for library in (voxops, reference)]


def _headline(train: bool, sensors: Sensors) -> Case:
    coords, shape = workloads.sites("centerpoint", sensors)
    ours, peer = _pools(coords, shape)
    return beside_peer(ours, peer, "voxops.reference", torch.randn(len(coords), 64), train=train)


def _job(v: Variant) -> Job:
    coords, shape = v.sites()
    ours, stock = _pools(coords, shape)
    return Job(ours, stock, (torch.randn(len(coords), v.channels, dtype=v.dtype),))


def _on_gpu(gpu: Gpu) -> Pair:
    coords, shape = workloads.sites("centerpoint", gpu.sensors)
    ours, peer = _pools(gpu.batched_sites(coords), shape)
    inputs = [torch.randn(gpu.batch * len(coords), 64, device=gpu.device)]
    return Pair(ours, peer, "reference", inputs, inputs)


ENTRY = Entry(
    headline={
        "sparse_max_pool 2x2x2 centerpoint": partial(_headline, False),
        "sparse_max_pool with backward 2x2x2 centerpoint": partial(_headline, True),
    },
    jobs={"sparse_max_pool": _job},
    on_gpu=both_ways("sparse_max_pool", _on_gpu, NO_TARGET),
)
