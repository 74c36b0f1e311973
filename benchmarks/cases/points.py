"""Sampling, searching and gathering points. The cloud is one of PointRCNN's."""

from collections.abc import Callable
from functools import partial

import fpsample
import torch
from scipy.spatial import cKDTree
from torch import Tensor

import voxops
from voxops import reference

from .. import workloads
from ..case import Case, Cases, gradients, size_of
from ..sensors import Sensors

_RADIUS, _SLOTS = 0.5, 32


def furthest_point_sample(sensors: Sensors) -> Case:
    points, centers = workloads.sampled_cloud(sensors)
    cloud, count = points[0].numpy(), centers.shape[1]
    ours = partial(voxops.furthest_point_sample, points, count)
    # Its fastest exact method, at the tree height that suits this size best.
    peer = partial(fpsample.bucket_fps_kdline_sampling, cloud, count, h=7, start_idx=0)
    exact = partial(reference.furthest_point_sample, points, count)
    return Case(ours, peer, "fpsample", points.nbytes, exact)


def knn(sensors: Sensors) -> Case:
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


def ball_query(sensors: Sensors) -> Case:
    points, centers = workloads.sampled_cloud(sensors)

    def lists() -> object:
        tree, workers = cKDTree(points[0].numpy()), torch.get_num_threads()
        return tree.query_ball_point(
            centers[0].numpy(), _RADIUS, workers=workers, return_sorted=True
        )

    ours, exact = (
        partial(m.ball_query, points, centers, _RADIUS, _SLOTS) for m in (voxops, reference)
    )
    return Case(ours, lists, "cKDTree", size_of([points, centers]), exact)


def gather(features: Tensor, indices: Tensor) -> Tensor:
    flat = indices.flatten(1)[:, None].expand(-1, features.shape[1], -1)
    return torch.unflatten(features.gather(2, flat), 2, indices.shape[1:])


def blend(features: Tensor, indices: Tensor, weights: Tensor) -> Tensor:
    return (gather(features, indices) * weights[:, None]).sum(3)


def gathering(blended: bool, backward: bool, sensors: Sensors) -> Case:
    inputs = (workloads.interpolation if blended else workloads.grouping)(sensors)
    ours: Callable[..., Tensor] = voxops.interpolate_points if blended else voxops.group_points
    peer: Callable[..., Tensor] = blend if blended else gather
    if not backward:
        return Case(partial(ours, *inputs), partial(peer, *inputs), "gather", size_of(inputs))
    leaves = [t.requires_grad_() for t in inputs if t.is_floating_point()]
    grad, job = gradients(ours(*inputs), *leaves)
    return Case(job, gradients(peer(*inputs), *leaves)[1], "gather", size_of([grad, *inputs[1:]]))


def voxelize(name: str, sensors: Sensors) -> Case:
    points, *grid = workloads.voxelize(name, sensors)
    ours, peer = (partial(module.voxelize, points, *grid) for module in (voxops, reference))
    return Case(ours, peer, "voxops.reference", points.nbytes)


def voxel_coords(sensors: Sensors) -> Case:
    points, *grid, _, _ = workloads.voxelize("voxels", sensors)
    ours, peer = (partial(module.voxel_coords, points, *grid) for module in (voxops, reference))
    return Case(ours, peer, "voxops.reference", points.nbytes)


def cases(sensors: Sensors) -> Cases:
    return {
        "furthest_point_sample pointrcnn": partial(furthest_point_sample, sensors),
        "knn pointrcnn": partial(knn, sensors),
        "ball_query pointrcnn": partial(ball_query, sensors),
        **{
            f"{name}{' backward' * backward} pointrcnn": partial(
                gathering, blended, backward, sensors
            )
            for blended, name in ((False, "group_points"), (True, "interpolate_points"))
            for backward in (False, True)
        },
        **{f"voxelize {name}": partial(voxelize, name, sensors) for name in ("pillars", "voxels")},
        "voxel_coords voxels": partial(voxel_coords, sensors),
    }
