"""spconv's CPU build. Its convolutions are wrong on two threads, so they are compared on one."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import spconv.pytorch as spconv
import torch
from spconv.core import ConvAlgo
from spconv.pytorch.utils import PointToVoxel
from torch import Tensor, nn

import voxops

from .. import workloads
from ..backbones import Backbone, scan_for, step
from ..comparison import Comparison, both_ways, close
from ..sensors import Sensors

spconv.ops.get_current_stream = lambda: 0  # or its backward pass needs an NVIDIA driver


def _sparse(features: Tensor, coords: Tensor, shape: Sequence[int]) -> Any:
    return spconv.SparseConvTensor(features, coords, list(shape), 1)


def _layers_of(backbone: Backbone) -> nn.ModuleList:
    """With the keys that let a stage's layers share their pairs."""
    layers, stage = nn.ModuleList(), 0
    for layer, weight in zip(backbone.layers, backbone.weights, strict=True):
        sizes = weight.shape[1], layer.channels, layer.kernel
        if layer.stride is None:
            own = spconv.SubMConv3d(*sizes, bias=False, indice_key=str(stage))
        else:
            own = spconv.SparseConv3d(*sizes, layer.stride, layer.padding, bias=False)
            stage += 1
        own.weight.data.copy_(weight.movedim(1, -1))
        layers.append(own)
    return layers


def _agrees_on_one_thread(theirs: Callable[[], Tensor], ours: Tensor, _: Tensor) -> Tensor:
    """Each channel is sorted, as the two order their sites differently."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    expected = theirs()
    torch.set_num_threads(threads)
    return close(ours.sort(0).values, expected.sort(0).values)


def _backbone(name: str, train: bool, sensors: Sensors) -> Comparison:
    model = Backbone(name).train(train)
    layers = _layers_of(model).train(train)
    features, coords, shape = scan_for(model, name, sensors)

    def on_spconv() -> Tensor:
        sites = _sparse(features, coords, shape)

        def convolve(number: int, rows: Tensor) -> Any:
            nonlocal sites
            sites = layers[number](sites.replace_feature(rows))
            return sites.features

        output: Tensor = model(convolve, features)
        return output

    ours = partial(step, lambda: model(model.on(voxops, coords, shape), features), model)
    theirs = partial(step, on_spconv, model, layers)
    return Comparison(ours, theirs, partial(_agrees_on_one_thread, theirs))


def _plan(submanifold: bool, sensors: Sensors) -> Comparison:
    coords, shape = workloads.sites("centerpoint", sensors)
    stride = 1 if submanifold else 2
    window = [[size] * 3 for size in (3, stride, 1, 1, 0)]  # and then padding, dilation, overhang

    def pairs_of_the_first_taps(plan: voxops.SparsePlan, theirs: Sequence[Tensor]) -> Tensor:
        """A submanifold plan of theirs counts only those before the centre."""
        return ((plan.sources >= 0).sum(-1).flatten() == theirs[2])[:13]

    return Comparison(
        partial(voxops.sparse_plan, coords, shape, 3, stride, 1, submanifold=submanifold),
        partial(
            spconv.ops.get_indice_pairs,
            coords,
            1,
            list(shape),
            ConvAlgo.Native,
            *window,
            submanifold,
        ),
        pairs_of_the_first_taps,
    )


def _max_pool(sensors: Sensors) -> Comparison:
    """The plan is included. Its maxima start from zero, so the features are positive."""
    coords, shape = workloads.sites("centerpoint", sensors)
    features, pool = torch.rand(len(coords), 64), spconv.SparseMaxPool3d(2, 2)

    def theirs() -> Any:
        return pool(_sparse(features, coords, shape)).features

    return Comparison(
        lambda: voxops.sparse_max_pool(features, voxops.sparse_plan(coords, shape, 2, 2)),
        theirs,
        partial(_agrees_on_one_thread, theirs),
    )


def _voxelize(name: str, sensors: Sensors) -> Comparison:
    """Its dense grid and its outputs are allocated once, outside the timing."""
    points, size, bounds, max_points, max_voxels = scan = workloads.voxelize(name, sensors)
    theirs = PointToVoxel(list(size), list(bounds), points.shape[1], max_voxels, max_points)
    return Comparison(
        partial(voxops.voxelize, *scan), partial(theirs, points), lambda a, b: a[0] == b[0]
    )


COMPARISONS = {
    **both_ways("sparse_conv", "second backbone", partial(_backbone, "second")),
    **both_ways("sparse_conv", "centerpoint backbone", partial(_backbone, "centerpoint")),
    "sparse_plan submanifold centerpoint": partial(_plan, True),
    "sparse_plan strided centerpoint": partial(_plan, False),
    "sparse_max_pool with its plan centerpoint": _max_pool,
    **{f"voxelize {name}": partial(_voxelize, name) for name in ("pillars", "voxels")},
}
