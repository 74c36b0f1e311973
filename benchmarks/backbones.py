"""The sparse backbones of SECOND and CenterPoint, on voxops or on its reference."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import ModuleType

import torch
from torch import Tensor, nn

from . import workloads
from .sensors import Sensors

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


def scan_for(model: Backbone, name: str, sensors: Sensors) -> tuple[Tensor, Tensor, _Shape]:
    """The features, the sites and the grid."""
    coords, shape = workloads.sites(name, sensors)
    generator = torch.Generator().manual_seed(0)
    return torch.randn(len(coords), model.channels, generator=generator), coords, shape


def step(run: Callable[[], Tensor], *modules: nn.Module) -> Tensor:
    """Returns the forward pass's result. After a dozen ReLUs, float32 gradients differ by percents
    between any two methods, so they are compared only in the cases of one layer."""
    with torch.set_grad_enabled(modules[0].training):
        output = run()
    if output.requires_grad:
        parameters = [p for module in modules for p in module.parameters()]
        torch.autograd.grad(output.square().mean(), parameters, allow_unused=True)
    return output.detach()
