"""The sparse backbones of SECOND and CenterPoint, on voxops, on its reference or on spconv."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, nn

_Shape = Sequence[int]

PADDINGS = (1, 1, 1), (1, 1, 1), (0, 1, 1)  # of the three layers that halve the grid


@dataclass(frozen=True)
class Layer:
    """A convolution, then batch normalisation and ReLU. Without a stride it is submanifold."""

    channels: int
    stride: int | _Shape | None = None
    padding: int | _Shape = 1
    kernel: _Shape = (3, 3, 3)
    ends_block: bool = False  # adds the input of the layer before


def _stages(widths: Sequence[int], stage: Callable[[int], list[Layer]]) -> list[Layer]:
    layers = []
    for width, padding in zip(widths, PADDINGS, strict=True):
        layers += [Layer(width, 2, padding), *stage(width)]
    return [*layers, Layer(128, (2, 1, 1), 0, (3, 1, 1))]


def _two_blocks(width: int) -> list[Layer]:
    return [Layer(width), Layer(width, ends_block=True)] * 2


# The input's channels, and the layers.
_MODELS = {
    "second": (4, [Layer(16), Layer(16), *_stages((32, 64, 64), lambda width: [Layer(width)] * 2)]),
    "centerpoint": (5, [Layer(16), *_two_blocks(16), *_stages((32, 64, 128), _two_blocks)]),
}

# Takes a layer's number and its input's features. It is called on each layer in turn.
_Convolve = Callable[[int, Tensor], Tensor]


class Backbone(nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.channels, self.layers = _MODELS[name]
        widths = [self.channels, *(layer.channels for layer in self.layers)]
        generator = torch.Generator().manual_seed(0)
        self.weights = nn.ParameterList(
            torch.randn(layer.channels, width, *layer.kernel, generator=generator)
            / (8 * width) ** 0.5
            for layer, width in zip(self.layers, widths, strict=False)
        )
        self.norms = nn.ModuleList(nn.BatchNorm1d(width, 1e-3, 0.01) for width in widths[1:])

    def forward(self, convolve: _Convolve, features: Tensor) -> Tensor:
        before = features
        for number, (layer, norm) in enumerate(zip(self.layers, self.norms, strict=True)):
            normed = norm(convolve(number, features))
            before, features = features, (normed + before if layer.ends_block else normed).relu_()
        return features

    def on(self, library: ModuleType, coords: Tensor, shape: _Shape) -> _Convolve:
        """One pass on `voxops` or `voxops.reference`. A stage's submanifold layers share a plan."""
        shared = None

        def convolve(number: int, features: Tensor) -> Tensor:
            nonlocal coords, shape, shared
            layer = self.layers[number]
            if layer.stride is None:
                plan = shared = shared or library.sparse_plan(coords, shape, 3, submanifold=True)
            else:
                plan = library.sparse_plan(coords, shape, layer.kernel, layer.stride, layer.padding)
                coords, shape, shared = plan.coords, plan.shape, None
            output: Tensor = library.sparse_conv(features, self.weights[number], plan)
            return output

        return convolve


class SpconvLayers(nn.Module):
    """A backbone's convolutions, with the keys that let a stage's layers share their pairs."""

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        import spconv.pytorch as spconv

        spconv.ops.get_current_stream = lambda: 0  # or its backward pass needs an NVIDIA driver
        self._tensor, self.layers, stage = spconv.SparseConvTensor, nn.ModuleList(), 0
        for layer, weight in zip(backbone.layers, backbone.weights, strict=True):
            sizes = weight.shape[1], layer.channels, layer.kernel
            if layer.stride is None:
                own = spconv.SubMConv3d(*sizes, bias=False, indice_key=str(stage))
            else:
                own = spconv.SparseConv3d(*sizes, layer.stride, layer.padding, bias=False)
                stage += 1
            own.weight.data.copy_(weight.movedim(1, -1))
            self.layers.append(own)

    def on(self, coords: Tensor, shape: _Shape) -> _Convolve:
        """One pass."""
        sites: Any = self._tensor(coords[:, :0].float(), coords, list(shape), 1)

        def convolve(number: int, features: Tensor) -> Tensor:
            nonlocal sites
            sites = self.layers[number](sites.replace_feature(features))
            output: Tensor = sites.features
            return output

        return convolve
