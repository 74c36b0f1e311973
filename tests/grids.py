"""Points in grids, and their sums by stock indexing."""

import torch


def coords_around(size, *shape):
    """Some on each side of the grid."""
    return torch.stack([torch.randint(-1, limit + 1, shape) for limit in size], -1)


def by_index_put(coords, features, size, keep_z):
    coords, features = coords.flatten(1, -2).long(), features.flatten(1, -2)
    batch, point = ((coords >= 0) & (coords < torch.tensor(size))).all(-1).nonzero().unbind(1)
    x, y, z = coords[batch, point].unbind(1)
    volume = features.new_zeros(len(coords), *size[::-1], features.shape[-1])
    volume = volume.index_put((batch, z, y, x), features[batch, point], accumulate=True).movedim(
        -1, 1
    )
    return volume if keep_z else volume.sum(2)
