from functools import partial

import torch

import voxops
from voxops import reference

from ... import gpu_cases, searches, workloads
from ...case import Case, size_of
from ...clouds import Cloud
from ...entry import Entry
from ...gpu_cases import Gpu
from ...sensors import Sensors

_RADIUS, _SLOTS = 0.5, 32

_search = partial(voxops.ball_query, radius=_RADIUS, num_samples=_SLOTS)


def _headline(sensors: Sensors) -> Case:
    from scipy.spatial import cKDTree  # here, as the GPU suite runs without it

    points, centers = workloads.sampled_cloud(sensors)

    def peer() -> object:
        tree, workers = cKDTree(points[0].numpy()), torch.get_num_threads()
        return tree.query_ball_point(
            centers[0].numpy(), _RADIUS, workers=workers, return_sorted=True
        )

    ours, exact = (
        partial(m.ball_query, points, centers, _RADIUS, _SLOTS) for m in (voxops, reference)
    )
    return Case(ours, peer, "cKDTree", size_of([points, centers]), exact)


def _on_cloud(c: Cloud) -> tuple[object, ...]:
    return c.points, c.centers, 2.0, 16


def _on_gpu(gpu: Gpu) -> tuple[object, ...]:
    return *gpu.batched(*workloads.sampled_cloud(gpu.sensors)), _RADIUS, _SLOTS


ENTRY = Entry(
    headline={"ball_query pointrcnn": _headline},
    on_cloud={"ball_query": _on_cloud},
    on_streets={"ball_query": lambda s: (s.points, s.centers, _RADIUS, _SLOTS)},
    awkward={
        "ball_query stacked": partial(
            searches.stacked, voxops.ball_query, _on_cloud, ("lengths", "center_lengths")
        ),
        "ball_query lost rays": partial(searches.with_lost_rays, _search),
        # The sphere is just outside each ball, so none fills.
        "ball_query sphere": partial(searches.at_a_spheres_centre, _search, 1.001 * _RADIUS),
    },
    on_gpu=gpu_cases.beside_reference("ball_query", _on_gpu),
)
