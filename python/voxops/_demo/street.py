"""A generated street, as a spinning LiDAR at the origin would see it."""

import math

import torch
from torch import Tensor

_GROUND = -1.8
_RANGE = 60.0


def street(beams: int = 64, steps: int = 1024, sweep: float = 2 * math.pi) -> tuple[Tensor, Tensor]:
    """(N, 4) points with intensities, in firing order, and the cars' (M, 7) bottom-origin boxes.

    Args:
        beams: How many rays are fired at each step.
        steps: How many azimuth steps the sweep has.
        sweep: The angle that it covers, centred on x.
    """
    rng = torch.Generator().manual_seed(0)
    azimuth, elevation = torch.meshgrid(
        (torch.arange(steps) / steps - 0.5) * sweep,
        torch.linspace(-0.42, 0.06, beams),
        indexing="ij",
    )
    flat = elevation.cos()
    rays = torch.stack([flat * azimuth.cos(), flat * azimuth.sin(), elevation.sin()], -1).view(
        -1, 3
    )

    cars = _cars(rng)
    bodies = cars - torch.tensor([0, 0, 0, 0.2, 0.2, 0.1, 0])  # labels are drawn a little loose
    ground = torch.where(rays[:, 2] < 0, _GROUND / rays[:, 2], math.inf)
    solids = [_distance_to(box, rays) for box in (*bodies, *_buildings(rng))]
    distance, target = torch.stack([ground, *solids]).min(0)
    distance += 0.01 * torch.randn(len(rays), generator=rng)
    intensity = torch.rand(1 + len(solids), generator=rng)[target]
    return torch.cat([rays * distance[:, None], intensity[:, None]], 1)[distance < _RANGE], cars


def proposals(points: Tensor, count: int, seed: int = 0) -> Tensor:
    """Car-sized, bottom-origin boxes around random points of a scan."""
    rng = torch.Generator().manual_seed(seed)
    anchor = points[torch.randint(len(points), (count,), generator=rng), :3]
    size = torch.tensor([3.9, 1.6, 1.56]) * (1 + 0.4 * torch.rand(count, 3, generator=rng))
    yaw = (torch.rand(count, 1, generator=rng) * 2 - 1) * math.pi
    centre = anchor + 0.5 * torch.randn(count, 3, generator=rng)
    centre[:, 2] -= size[:, 2] / 2
    return torch.cat([centre, size, yaw], 1)


def _cars(rng: torch.Generator) -> Tensor:
    parked = [(x, y, 0.0) for x in (-24.0, -9.0, 7.0, 22.0) for y in (-7.0, 7.0)]
    driving = [(12.0, -1.5, 0.0), (-15.0, 2.5, math.pi), (28.0, 2.5, math.pi), (0.5, -13.0, 1.2)]
    boxes = torch.tensor([[x, y, _GROUND, 4.4, 1.9, 1.6, yaw] for x, y, yaw in parked + driving])
    spread = torch.tensor([1.5, 0.2, 0.0, 0.3, 0.05, 0.1, 0.06])
    return boxes + spread * torch.randn(boxes.shape, generator=rng)


def _buildings(rng: torch.Generator) -> Tensor:
    sites = [(x, y) for x in (-44.0, -30.0, -16.0, 16.0, 30.0, 44.0) for y in (-18.0, 18.0)]
    boxes = torch.tensor([[x, y, _GROUND, 12.0, 10.0, 8.0, 0.0] for x, y in sites])
    boxes[:, 1] += torch.randn(len(boxes), generator=rng)
    return boxes


def _distance_to(box: Tensor, rays: Tensor) -> Tensor:
    """How far each ray goes before it enters the box; infinity if it misses."""
    cos, sin = math.cos(box[6]), math.sin(box[6])
    to_box = torch.tensor([[cos, -sin, 0.0], [sin, cos, 0.0], [0.0, 0.0, 1.0]])
    low = box[:3] @ to_box - box[3:6] * torch.tensor([0.5, 0.5, 0.0])
    crossings = torch.stack([low, low + box[3:6]])[:, None] / (rays @ to_box)
    enters, leaves = crossings.amin(0).amax(-1), crossings.amax(0).amin(-1)
    return torch.where((enters > 0) & (enters < leaves), enters, math.inf)
