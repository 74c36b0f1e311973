"""Compares the stand-in with spconv's CPU build, which `pip install --target FOLDER` has fetched.

    python real_spconv.py FOLDER layers
    python real_spconv.py FOLDER voxels SCAN
    python real_spconv.py FOLDER store

The last writes tests/stored/spconv-2.3.8.pt.
"""

import sys
from pathlib import Path

import numpy as np
import torch

from voxops.compat.spconv import pytorch as ours

TESTS = Path(__file__).parents[1] / "tests"
sys.path.insert(0, str(TESTS))

import spconv_network  # noqa: E402


def usable_spconv():
    """It is right only on one thread, and its backward pass asks for a CUDA stream."""
    import spconv.pytorch.utils

    torch.set_num_threads(1)
    spconv.pytorch.ops.get_current_stream = lambda: 0
    return spconv.pytorch


def random_input(shape, channels, share):
    indices = (torch.rand(2, *shape) < share).nonzero().int()
    return torch.randn(len(indices), channels), indices[torch.randperm(len(indices))], list(shape)


def store():
    theirs = usable_spconv()
    torch.manual_seed(0)
    network = spconv_network.build(theirs)
    state_dict = {name: value.clone() for name, value in network.state_dict().items()}
    inputs = random_input((5, 6, 7), 4, 0.12)
    results = spconv_network.run(theirs, network, *inputs)
    stored = {"state_dict": state_dict, "input": inputs, "results": results}
    torch.save(stored, TESTS / "stored" / "spconv-2.3.8.pt")


def on_axes(axes):
    def build(spconv):
        def layer(name, *args, **options):
            return getattr(spconv, f"{name}{axes}d")(*args, **options)

        return spconv.SparseSequential(
            layer("SubMConv", 4, 8, 3, dilation=2),
            layer("SparseConv", 8, 5, 3, 1, 2, 2),
            layer("SparseConv", 5, 5, 3, 2, 1, indice_key="a"),
            layer("SparseInverseConv", 5, 3, 3, "a"),
            layer("SparseMaxPool", 3, 2, 1),
            layer("SparseConvTranspose", 3, 3, 3, 2, 1),
            layer("SparseConvTranspose", 3, 2, 2, 1, 0, 2),
        )

    return build


def compare_layers():
    theirs = usable_spconv()
    torch.manual_seed(0)
    cases = [(spconv_network.build, (9, 12, 11))]
    cases += [(on_axes(len(shape)), shape) for shape in [(99,), (13, 12), (7, 8, 9), (5, 4, 6, 5)]]
    for build, shape in cases:
        inputs, original, stand_in = random_input(shape, 4, 0.1), build(theirs), build(ours)
        stand_in.load_state_dict(original.state_dict())
        original.load_state_dict(stand_in.state_dict())
        actual = spconv_network.run(ours, stand_in, *inputs)
        expected = spconv_network.run(theirs, original, *inputs)
        for name, result in expected.items():
            *sites, values = result if isinstance(result, tuple) else [result]
            *our_sites, our_values = actual[name] if sites else [actual[name]]
            torch.testing.assert_close(our_sites, sites)
            assert (our_values - values).norm() < 1e-5 * values.norm(), (shape, name)
    print(f"{len(cases)} networks agree")


def compare_voxels(scan):
    from cumm import tensorview
    from spconv.utils import Point2VoxelCPU3d

    from voxops.compat.spconv import utils

    points = np.fromfile(scan, np.float32).reshape(-1, 4)
    grids = [([0.05, 0.05, 0.1], [0, -40, -3, 70.4, 40, 1], 4, 40000, 5)]
    grids += [([0.16, 0.16, 4], [0, -39.68, -3, 69.12, 39.68, 1], 4, 2000, 3)]
    for grid in grids:
        original = usable_spconv().utils.PointToVoxel(*grid)
        stand_in = ours.utils.PointToVoxel(*grid)
        assert stand_in.grid_size == original.grid_size
        results = (g.generate_voxel_with_id(torch.from_numpy(points)) for g in (stand_in, original))
        torch.testing.assert_close(*results, rtol=0, atol=0)
        generators = utils.Point2VoxelCPU3d(*grid), Point2VoxelCPU3d(*grid)
        results = (g.point_to_voxel(tensorview.from_numpy(points)) for g in generators)
        torch.testing.assert_close(*([t.numpy() for t in r] for r in results), rtol=0, atol=0)
    print(f"{len(grids)} grids agree")


if __name__ == "__main__":
    _, folder, task, *arguments = sys.argv
    sys.path.append(folder)  # last, so that its NumPy is not used
    {"store": store, "layers": compare_layers, "voxels": compare_voxels}[task](*arguments)
