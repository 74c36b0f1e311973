from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ..._checks import Check
from .._common.focal_loss import sigmoid_focal_loss_backward, sigmoid_focal_loss_forward


def sigmoid_focal_loss(
    input: Tensor,
    target: Tensor,
    gamma: float = 2.0,
    alpha: float = 0.25,
    weight: Tensor | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Of (N, C) logits and (N,) classes, where C is the background. "mean" divides by N."""
    check = Check("sigmoid_focal_loss")
    check.tensors(input=input, target=target)
    reduction = check.choice("reduction", reduction, ("none", "mean", "sum"))
    weight = input.new_empty(0) if weight is None else weight
    losses: Tensor = _Losses.apply(input, target, weight, gamma, alpha)
    if reduction == "none":
        return losses
    return losses.sum() / (max(len(input), 1) if reduction == "mean" else 1)


class _Losses(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, input: Tensor, target: Tensor, weight: Tensor, *options: float) -> Tensor:
        sigmoid_focal_loss_forward(
            input, target, weight, losses := torch.empty_like(input), *options
        )
        ctx.save_for_backward(input, target, weight)
        ctx.options = options
        return losses

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        input, target, weight = ctx.saved_tensors
        slopes = torch.empty_like(input)
        sigmoid_focal_loss_backward(input, target, weight, slopes, *ctx.options)
        return slopes * grad, None, None, None, None
