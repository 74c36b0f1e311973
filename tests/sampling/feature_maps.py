"""Feature maps that lie in one table of rows, and their samples by `F.grid_sample`."""

import torch
import torch.nn.functional as F
from hypothesis import strategies as st

map_shapes = st.tuples(st.integers(1, 7), st.integers(1, 9))


def laid_out(shapes):
    """Starts for the maps, in any order and with gaps, and the rows that they need."""
    starts, rows = [0] * len(shapes), 0
    for level in torch.randperm(len(shapes)).tolist():
        starts[level] = rows + level % 2
        rows = starts[level] + shapes[level][0] * shapes[level][1]
    return starts, rows + 1


def exact_locations(*shape):
    """On and off the map. Any float type holds them, and none is at a pixel's centre."""
    return (2 * torch.randint(-12, 76, (*shape, 2)) + 1) / 128


def sample_map(rows, start, shape, locations):
    """(B, S, C) at (B, ..., 2) gives (B, ..., C)."""
    image = rows[:, start : start + shape[0] * shape[1]].unflatten(1, shape).movedim(3, 1)
    grid = 2 * locations.reshape(len(rows), 1, -1, 2) - 1
    samples = F.grid_sample(image, grid, align_corners=False)
    return samples[:, :, 0].mT.reshape(*locations.shape[:-1], -1)
