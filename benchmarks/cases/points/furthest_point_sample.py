from functools import partial

import voxops
from voxops import reference

from ... import gpu_cases, searches, workloads
from ...case import Case
from ...clouds import Cloud
from ...entry import Entry
from ...gpu_cases import Gpu
from ...sensors import Sensors


def _headline(sensors: Sensors) -> Case:
    import fpsample  # here, as the GPU suite runs without it

    points, centers = workloads.sampled_cloud(sensors)
    cloud, count = points[0].numpy(), centers.shape[1]
    ours = partial(voxops.furthest_point_sample, points, count)
    # Its fastest exact method, at the tree height that suits this size best.
    peer = partial(fpsample.bucket_fps_kdline_sampling, cloud, count, h=7, start_idx=0)
    exact = partial(reference.furthest_point_sample, points, count)
    return Case(ours, peer, "fpsample", points.nbytes, exact)


def _on_cloud(c: Cloud) -> tuple[object, ...]:
    return c.points, c.centers.shape[1]


def _on_gpu(gpu: Gpu) -> tuple[object, ...]:
    points, centers = gpu.batched(*workloads.sampled_cloud(gpu.sensors))
    return points, centers.shape[1]


ENTRY = Entry(
    headline={"furthest_point_sample pointrcnn": _headline},
    on_cloud={"furthest_point_sample": _on_cloud},
    on_streets={"furthest_point_sample": lambda s: (s.points, 4096 * s.copies)},
    awkward={
        "furthest_point_sample stacked": partial(
            searches.stacked, voxops.furthest_point_sample, _on_cloud, ("lengths",)
        ),
    },
    on_gpu=gpu_cases.beside_reference("furthest_point_sample", _on_gpu),
)
