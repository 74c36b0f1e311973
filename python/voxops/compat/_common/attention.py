"""Multi-scale deformable attention, as other libraries' kernels and fallbacks have it."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..._accelerate import may_replace_stock
from ..._checks import Check
from ..._inputs import Integers, with_geometry
from ..._torch.autocast import type_under_autocast
from ..._torch.autograd import is_jit_tracing
from ...ops.sampling.deformable_attention import deformable_attention


def in_place_of_fallback(
    value: Tensor,
    shapes: Integers,
    locations: Tensor,
    weights: Tensor,
    points_per_level: Sequence[int] | None = None,
    mode: str = "bilinear",
) -> Any:
    """What a library's own version in stock PyTorch gives, or NotImplemented if that is better.

    It is better where voxops has no kernel or has not been asked to use it, and in an exported
    model, which then needs no voxops.
    """
    Check("deformable_attention").tensors(value=value, locations=locations, weights=weights)
    # In torch 2.10 the function is true under `torch.compile` too, and only its flag tells.
    exporting = torch.compiler.is_exporting() and getattr(
        torch.compiler, "_is_exporting_flag", True
    )
    if not may_replace_stock(value) or exporting or is_jit_tracing():
        return NotImplemented
    # Autocast widens `F.grid_sample`, and on CUDA the sum too.
    dtype = type_under_autocast(value) if mode == "bilinear" or value.is_cuda else value.dtype
    value = value.to(torch.promote_types(dtype, weights.dtype))
    return deformable_attention(
        value, shapes, locations, weights, points_per_level=points_per_level, mode=mode
    )


@torch.no_grad()
def attention_gradients(
    check: Check,
    grad_output: Tensor,
    value: Tensor,
    shapes: Tensor,
    starts: Tensor,
    locations: Tensor,
    weights: Tensor,
    mode: str = "bilinear",
) -> list[Tensor]:
    """Those of `value`, `locations` and `weights`. In discrete mode, not that of `locations`."""
    check.tensors(value=value, locations=locations, weights=weights, grad_output=grad_output)
    check.tensors(shapes=shapes, starts=starts)
    inputs = value, locations, weights
    rows, *samples = with_geometry(*inputs)
    tables = shapes.to(value.device), starts.to(value.device)
    gradients = torch.ops.voxops.deformable_attention_backward(
        grad_output.to(rows.dtype), rows, *tables, *samples, mode, True, mode == "bilinear", True
    )
    pairs = zip(gradients, inputs, strict=True)
    return [gradient.to(like.dtype) for gradient, like in pairs if gradient is not None]


def locations_of_pixels(check: Check, pixels: Tensor, shapes: Tensor) -> Tensor:
    """From (column, row), of any type, to the locations at which discrete mode reads them."""
    check.tensors(sampling_locations=pixels)
    check.tensors(spatial_shapes=shapes)
    if shapes.ndim != 2 or shapes.shape[1] != 2:
        check.bad_shape("spatial_shapes", shapes, "(L, 2)")
    if pixels.ndim != 6 or (pixels.shape[3], pixels.shape[5]) != shapes.shape:
        check.bad_shape("sampling_locations", pixels, "(B, Q, M, L, P, 2)", L=shapes.shape[0])
    return pixels.detach().floor().float() / shapes.to(pixels.device).flip(1)[:, None]
