"""A small network with each kind of layer, for spconv itself and for the stand-in.

`interop/real_spconv.py` wrote what spconv makes of it to `stored/spconv-2.3.8.pt`.
"""

import torch


def build(spconv):
    """Its 1x1 layers with stride 1 take spconv's shortcut, and the one with stride 2 does not."""
    return spconv.SparseSequential(
        spconv.SubMConv3d(4, 5, (3, 1, 3), stride=2, padding=1, dilation=(1, 1, 2), indice_key="a"),
        spconv.SubMConv3d(5, 6, 1),
        spconv.SparseConv3d(6, 4, (3, 2, 3), 2, (1, 0, 1), indice_key="b"),
        spconv.SparseConv3d(4, 5, 1),
        spconv.SparseMaxPool3d(2, 1, indice_key="c"),
        spconv.SparseInverseConv3d(5, 4, 2, "c", bias=False),
        spconv.SparseInverseConv3d(4, 4, (3, 2, 3), "b"),
        spconv.SubMConv3d(4, 4, (3, 1, 3), dilation=(1, 1, 2), indice_key="a"),
        spconv.SparseConv3d(4, 6, 1, 2, record_voxel_count=True),
        spconv.SparseConvTranspose3d(6, 2, 2, (2, 1, 1)),
    )


def run(spconv, network, features, indices, shape):
    """Each layer's sorted sites and their features, and then the gradients."""
    features = features.clone().requires_grad_()
    x, results = spconv.SparseConvTensor(features, indices, shape, 2), {}
    for number, layer in enumerate(network):
        x = layer(x)
        order = sorted(range(len(x.indices)), key=x.indices.tolist().__getitem__)
        results[f"layer {number}"] = x.spatial_shape, x.indices[order], x.features[order].detach()
    leaves = {"features": features, **dict(network.named_parameters())}
    gradients = torch.autograd.grad(x.features.sin().sum(), list(leaves.values()))
    return results | dict(zip(leaves, gradients, strict=True))
