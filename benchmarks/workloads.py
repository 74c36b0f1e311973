"""The benchmark's inputs: the sizes of published models, on a sensor's geometry.

Each function returns float32 CPU tensors and gives the same ones on every call.
"""

import math
from typing import Any

import torch
import torch.nn.functional as F

import voxops
from voxops._demo.street import proposals

from .sensors import Sensors


def _rng(seed: int) -> torch.Generator:
    return torch.Generator().manual_seed(seed)


def grid_sample(case: str, seed: int = 0) -> tuple[torch.Tensor, torch.Tensor]:
    """(input, grid), to be sampled with bilinear, zeros, align_corners=True."""
    rng = _rng(seed)
    if case == "sparsebev":  # an eighth of SparseBEV's batch; z picks one of six cameras
        grid = torch.rand(8, 1460, 4, 1, 3, generator=rng) * 2 - 1
        grid[..., 2] = torch.randint(6, grid.shape[:-1], generator=rng) / 2.5 - 1
        return torch.randn(8, 64, 6, 64, 176, generator=rng), grid
    if case == "occupancy":  # last frame's voxel features, moved by the car's own motion
        cos, sin = math.cos(0.05), math.sin(0.05)
        motion = torch.tensor([[[cos, -sin, 0, 0.06], [sin, cos, 0, 0.01], [0, 0, 1, 0.02]]])
        volume = torch.randn(1, 32, 16, 200, 200, generator=rng)
        return volume, F.affine_grid(motion, list(volume.shape), align_corners=True)
    if case == "registration":  # VoxelMorph: one channel under a smooth deformation
        volume = torch.randn(1, 1, 160, 192, 224, generator=rng)
        identity = F.affine_grid(torch.eye(3, 4)[None], list(volume.shape), align_corners=True)
        coarse = 0.03 * torch.randn(1, 3, 10, 12, 14, generator=rng)
        flow = F.interpolate(coarse, volume.shape[2:], mode="trilinear", align_corners=True)
        return volume, (identity + flow.permute(0, 2, 3, 4, 1)).contiguous()
    if case == "scattered":  # a feature grid queried at unordered points
        grid = torch.rand(1, 1, 1, 262144, 3, generator=rng) * 2 - 1
        return torch.randn(1, 32, 64, 64, 64, generator=rng), grid
    raise ValueError(f"unknown grid_sample case {case!r}")


def _pixel_centres(height: int, width: int) -> torch.Tensor:
    y, x = torch.meshgrid(torch.arange(height) + 0.5, torch.arange(width) + 0.5, indexing="ij")
    return torch.stack([x / width, y / height], -1).view(-1, 2)


def _in_cameras(points: torch.Tensor, sensors: Sensors) -> torch.Tensor:
    """(..., 3) to (6, ..., 2): places in each image, from 0 to 1, and -1 behind the camera."""
    views = []
    for intrinsics, pose in sensors.cameras:
        rays = (points @ pose[:3, :3].T + pose[:3, 3]) @ intrinsics.T
        places = rays[..., :2] / rays[..., 2:] / torch.tensor([1600.0, 900.0])
        views.append(torch.where(rays[..., 2:] > 0.1, places, -1).clamp(-10, 10))
    return torch.stack(views)


def _seen_pillars(side: int, sensors: Sensors) -> torch.Tensor:
    """BEVFormer's references, (6, Q, 8, 2): four heights, twice, of each pillar in view."""
    ground = _pixel_centres(side, side)[:, None].expand(-1, 4, -1) * 102.4 - 51.2
    heights = torch.linspace(-4.5, 2.5, 4).expand(side * side, 4)[..., None]
    views = _in_cameras(torch.cat([ground, heights], -1), sensors)
    seen = [view[((view > 0) & (view < 1)).all(-1).any(-1)] for view in views]
    return torch.nn.utils.rnn.pad_sequence(seen, batch_first=True).repeat(1, 1, 2, 1)


def _exact_in_any_form(locations: torch.Tensor) -> torch.Tensor:
    """Moved by under a hundredth of a pixel, so that no peer's way of scaling them rounds."""
    return ((locations * 2**14).floor() + 0.5) / 2**14


def deformable_attention(
    case: str, sensors: Sensors, seed: int = 0
) -> tuple[list[tuple[int, int]], list[torch.Tensor]]:
    """The maps' shapes, and [value, locations, weights], with 8 heads of 32 channels."""
    rng, points = _rng(seed), 4
    if case == "spatial":  # BEVFormer-base looks into six cameras
        shapes = [(116, 200), (58, 100), (29, 50), (15, 25)]
        references, points = _seen_pillars(200, sensors), 8
    elif case == "temporal":  # and at this frame's map and the last
        shapes = [(200, 200)]
        references = _pixel_centres(200, 200)[None, :, None].repeat(2, 1, 1, 1)
    elif case == "encoder":  # Deformable DETR
        shapes = [(100, 167), (50, 84), (25, 42), (13, 21)]
        references = torch.cat([_pixel_centres(*shape) for shape in shapes])[None, :, None]
    elif case == "decoder":  # RT-DETR
        shapes = [(80, 80), (40, 40), (20, 20)]
        references = torch.rand(1, 300, 1, 2, generator=rng)
    else:
        raise ValueError(f"unknown deformable_attention case {case!r}")
    samples = (*references.shape[:2], 8, len(shapes), points)
    angles = (
        torch.arange(8) * math.pi / 4
    )  # each head looks its own way, a pixel further each point
    rays = torch.stack([angles.cos(), angles.sin()], -1)[:, None, None]
    offsets = rays * torch.arange(1, points + 1)[:, None] + torch.randn(*samples, 2, generator=rng)
    locations = references[:, :, None, None] + offsets / torch.tensor(shapes).flip(1)[:, None]
    locations = _exact_in_any_form(locations)
    weights = torch.randn(samples, generator=rng).flatten(3).softmax(-1).view(samples)
    value = torch.randn(samples[0], sum(h * w for h, w in shapes), 8, 32, generator=rng)
    return shapes, [value, locations, weights]


def deformable_aggregation(
    sensors: Sensors, seed: int = 0
) -> tuple[list[tuple[int, int]], list[torch.Tensor]]:
    """Sparse4D v3: the shapes of each camera's maps, and [features, locations, weights]."""
    rng, shapes = _rng(seed), [(64, 176), (32, 88), (16, 44), (8, 22)]
    anchors = (torch.rand(900, 1, 3, generator=rng) - 0.5) * torch.tensor([102.4, 102.4, 2.0])
    points = anchors + torch.randn(900, 13, 3, generator=rng)
    locations = _exact_in_any_form(_in_cameras(points, sensors))
    locations = locations.permute(1, 2, 0, 3)[None].contiguous()
    weights = torch.randn(1, 900, 13 * 6 * 4, 8, generator=rng).softmax(2).view(1, 900, 13, 6, 4, 8)
    features = torch.randn(1, 6 * sum(h * w for h, w in shapes), 256, generator=rng)
    return shapes, [features, locations, weights]


def deform_conv2d(seed: int = 0) -> list[torch.Tensor]:
    """[input, offset, weight, mask] of a 3 x 3 layer in BEVFormer's ResNet, to be padded by 1."""
    rng = _rng(seed)
    input, offset, mask = (torch.randn(2, n, 58, 100, generator=rng) for n in (256, 18, 9))
    return [input, offset, torch.randn(256, 256, 3, 3, generator=rng) / 48, mask.sigmoid()]


def adaptive_max_pool(case: str, seed: int = 0) -> tuple[torch.Tensor, tuple[int, int, int]]:
    """(input, output_size)."""
    shape, size = {
        "even": ((2, 64, 32, 64, 64), (8, 16, 16)),
        "overlapping": ((4, 32, 30, 50, 70), (7, 7, 9)),
        "global": ((8, 256, 8, 28, 28), (1, 1, 1)),
    }[case]
    return torch.randn(shape, generator=_rng(seed)), size


def roipoint_pool(
    case: str, sensors: Sensors, seed: int = 0
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor, int]:
    """(points, features, boxes, num_samples)."""
    rng = _rng(seed)
    if case == "pointrcnn":
        cloud = sensors.front_scan
        points = torch.stack(
            [cloud[torch.randperm(len(cloud), generator=rng)[:16384]] for _ in range(2)]
        )
        channels, boxes, samples = 130, 128, 512
    elif case == "sweeps":  # ten accumulated sweeps, many proposals, raw features
        cloud = sensors.full_scan
        points = torch.cat([cloud + torch.tensor([0.0, 0.4 * k, 0.0]) for k in range(10)])[None]
        channels, boxes, samples = 2, 512, 256
    else:
        raise ValueError(f"unknown roipoint_pool case {case!r}")
    features = torch.randn(*points.shape[:2], channels, generator=rng)
    rois = torch.stack([proposals(p, boxes, seed + b + 1) for b, p in enumerate(points)])
    return points, features, rois, samples


def lift_splat(
    sensors: Sensors, seed: int = 0
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor, tuple[int, int, int]]:
    """BEVDepth-R50's view transform on a six-camera rig.

    Returns depth (1, 6, 112, 16, 44), context (1, 6, 80, 16, 44), the int32 (x, y, z) voxel of
    every frustum point (1, 6, 112, 16, 44, 3), and the grid's size (X, Y, Z).
    """
    rng = _rng(seed)
    d, v, u = torch.meshgrid(
        torch.arange(2.0, 58.0, 0.5),
        (torch.linspace(0, 255, 16) + 140) / 0.44,  # undo the resize and crop to 256 x 704
        torch.linspace(0, 703, 44) / 0.44,
        indexing="ij",
    )
    pixels = torch.stack([u * d, v * d, d], -1)
    frustums = []
    for intrinsics, lidar_to_camera in sensors.cameras:
        to_lidar = lidar_to_camera.inverse()
        rays = pixels @ intrinsics.inverse().T
        frustums.append(rays @ to_lidar[:3, :3].T + to_lidar[:3, 3])
    corner, cell = torch.tensor([-51.2, -51.2, -5.0]), torch.tensor([0.8, 0.8, 8.0])
    coords = ((torch.stack(frustums)[None] - corner) / cell).floor().int()
    depth = torch.randn(1, 6, 112, 16, 44, generator=rng).softmax(2)
    return depth, torch.randn(1, 6, 80, 16, 44, generator=rng), coords, (128, 128, 1)


def voxel_pool(
    sensors: Sensors, seed: int = 0
) -> tuple[torch.Tensor, torch.Tensor, tuple[int, int, int]]:
    """The same scene with depth x context multiplied out: (coords, features, grid_size)."""
    depth, context, coords, grid_size = lift_splat(sensors, seed)
    return coords.reshape(1, -1, 3), product(depth, context).flatten(1, -2), grid_size


def product(depth: torch.Tensor, context: torch.Tensor) -> torch.Tensor:
    """(B, cams, D, H, W, C). Transposes `context` first, which is cheaper than the product."""
    return depth[..., None] * context.movedim(2, -1).contiguous()[:, :, None]


def sampled_cloud(sensors: Sensors) -> tuple[torch.Tensor, torch.Tensor]:
    """PointRCNN's 16,384 points, and the 4,096 of them that its first layer keeps."""
    points = roipoint_pool("pointrcnn", sensors)[0][:1]
    return points, points[:, voxops.furthest_point_sample(points, 4096)[0]]


def grouping(sensors: Sensors, seed: int = 0) -> tuple[torch.Tensor, ...]:
    """(features, indices), as in PointRCNN's second layer."""
    points = sampled_cloud(sensors)[1]
    indices = voxops.ball_query(points, points[:, :1024], 1.0, 32)[0]
    return torch.randn(1, 96, 4096, generator=_rng(seed)), indices


def interpolation(sensors: Sensors, seed: int = 0) -> tuple[torch.Tensor, ...]:
    """(features, indices, weights), as in PointRCNN's last layer."""
    queries, points = sampled_cloud(sensors)
    distances, indices = voxops.knn(points, queries, 3)
    weights = F.normalize(1 / (distances + 1e-8), 1, 2)
    return torch.randn(1, 256, 4096, generator=_rng(seed)), indices, weights


def voxelize(case: str, sensors: Sensors) -> tuple[Any, ...]:
    """(points, voxel_size, point_range, max_points, max_voxels), for ten sweeps."""
    points = torch.cat(roipoint_pool("sweeps", sensors)[:2], -1)[0]
    return {
        "pillars": (points, (0.2, 0.2, 8), (-51.2, -51.2, -5, 51.2, 51.2, 3), 20, 40_000),
        "voxels": (points, (0.075, 0.075, 0.2), (-54, -54, -5, 54, 54, 3), 10, 160_000),
    }[case]


def cells(case: str, sensors: Sensors) -> tuple[torch.Tensor, tuple[int, int, int]]:
    """The int32 (sample, z, y, x) of each point in range, in the scan's order, and the grid."""
    size, lowest, shape = {
        "second": ((0.05, 0.05, 0.1), (0, -40, -3), (41, 1600, 1408)),
        "centerpoint": ((0.075, 0.075, 0.2), (-54, -54, -5), (41, 1440, 1440)),
        "pillars": ((0.2, 0.2, 8), (-51.2, -51.2, -5), (1, 512, 512)),
    }[case]
    points = sensors.front_scan if case == "second" else roipoint_pool("sweeps", sensors)[0][0]
    zyx = ((points - torch.tensor(lowest)) / torch.tensor(size)).floor().int().flip(1)
    limits = torch.tensor([min(shape[0], 40), *shape[1:]])  # the 41st layer is spare
    return F.pad(zyx[((zyx >= 0) & (zyx < limits)).all(1)], (1, 0)), shape


def sites(case: str, sensors: Sensors) -> tuple[torch.Tensor, tuple[int, int, int]]:
    """The distinct `cells`, in the order of their first points, as a voxelizer gives them."""
    coords, shape = cells(case, sensors)
    voxels, inverse, _ = voxops.reference.unique_voxels(coords)
    numbers = torch.arange(len(coords))
    first = numbers[: len(voxels)].scatter_reduce(0, inverse, numbers, "amin", include_self=False)
    return coords[first.sort().values], shape


def boxes(operator: str, sensors: Sensors, seed: int = 0) -> tuple[Any, ...]:
    """The arguments of an operator on boxes."""
    points = roipoint_pool("pointrcnn", sensors)[0][:1]
    if operator.startswith("points_in_boxes"):
        return points, proposals(points[0], 512, seed)[None]
    if operator == "nms_bev":
        return proposals(points[0], 9000, seed), torch.rand(9000, generator=_rng(seed)), 0.8
    return proposals(points[0], 1000, seed), proposals(points[0], 1000, seed + 1)
