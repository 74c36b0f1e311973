from functools import partial

import torch
from torch import Tensor

import voxops
from voxops import reference

from ... import gpu_cases, searches, workloads
from ...case import Case, size_of
from ...clouds import Cloud
from ...entry import Entry
from ...gpu_cases import NO_TARGET, Gpu, GpuCase
from ...sensors import Sensors

_search = partial(voxops.knn, k=3)


def _headline(sensors: Sensors) -> Case:
    from scipy.spatial import cKDTree  # here, as the GPU suite runs without it

    queries, points = workloads.sampled_cloud(sensors)
    return Case(
        partial(voxops.knn, points, queries, 3),
        lambda: cKDTree(points[0].numpy()).query(
            queries[0].numpy(), 3, workers=torch.get_num_threads()
        ),
        "cKDTree",
        size_of([points, queries]),
        partial(reference.knn, points, queries, 3),
    )


def _in_feature_space(_: Sensors) -> Case:
    """As DGCNN's later layers search."""
    features = torch.randn(1, 4096, 64, generator=torch.Generator().manual_seed(0))
    exact = reference.knn(features, features, 20)  # the peer's rounding swaps near ties
    return Case(
        partial(voxops.knn, features, features, 20),
        lambda: torch.cdist(features, features).topk(20, largest=False),
        "cdist + topk",
        features.nbytes,
        lambda: exact,
    )


def _on_cloud(c: Cloud) -> tuple[object, ...]:
    return c.centers, c.points, 3


def _on_gpu(gpu: Gpu) -> tuple[Tensor, Tensor, int]:
    points, centers = gpu.batched(*workloads.sampled_cloud(gpu.sensors))
    return centers, points, 3


def _beside_topk(gpu: Gpu) -> Case:
    """The reference sorts every row, to settle ties. This is what a model would do."""
    points, queries, k = arguments = _on_gpu(gpu)
    ours, exact = (partial(module.knn, *arguments) for module in (voxops, reference))
    return Case(
        ours,
        lambda: torch.cdist(queries, points).topk(k, largest=False),
        "cdist + topk",
        size_of([points, queries]),
        exact,
    )


ENTRY = Entry(
    headline={"knn pointrcnn": _headline, "knn dgcnn": _in_feature_space},
    on_cloud={"knn": _on_cloud},
    on_streets={"knn": lambda s: (s.centers, s.points, 3)},
    awkward={
        "knn stacked": partial(
            searches.stacked, voxops.knn, _on_cloud, ("lengths", "query_lengths")
        ),
        "knn lost rays": partial(searches.with_lost_rays, _search),
        "knn sphere": partial(searches.at_a_spheres_centre, _search, 1.0),
    },
    on_gpu=gpu_cases.beside_reference("knn", _on_gpu)
    | {"knn, beside topk": GpuCase(_beside_topk, NO_TARGET)},
)
