"""The compiled focal loss of mmcv and DrivingSDK. Nothing here waits for a device.

The logarithms are exact. The originals take them of a rounded sigmoid, so that there a negative
whose logit is above 17 costs 87.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..._checks import INDEX_TYPES, Check
from ..._widening import widened
from .casts import as_number


@torch.no_grad()
def sigmoid_focal_loss_forward(
    input: Tensor, target: Tensor, weight: Tensor, output: Tensor, gamma: float, alpha: float
) -> None:
    """Writes the loss of each logit in `input`, (N, C). A `target` of C is the background.

    Unless `weight` is empty, a row is multiplied by `weight[target]`, if the target has a weight.
    """
    check = Check("sigmoid_focal_loss_forward")
    _check_arguments(check, input, target, weight, "output", output)
    gamma = check.number("gamma", as_number(gamma))
    _, margin, scale = _terms(check, input, target, weight, alpha)
    output.copy_(-scale * torch.sigmoid(-margin) ** gamma * F.logsigmoid(margin))


@torch.no_grad()
def sigmoid_focal_loss_backward(
    input: Tensor, target: Tensor, weight: Tensor, grad_input: Tensor, gamma: float, alpha: float
) -> None:
    """Writes each loss's derivative, which the caller multiplies by the incoming gradient."""
    check = Check("sigmoid_focal_loss_backward")
    _check_arguments(check, input, target, weight, "grad_input", grad_input)
    gamma = check.number("gamma", as_number(gamma))
    positive, margin, scale = _terms(check, input, target, weight, alpha)
    right, wrong = torch.sigmoid(margin), torch.sigmoid(-margin)
    log_right = F.logsigmoid(margin).clamp(min=torch.finfo(margin.dtype).min)  # 0 * -inf is NaN
    slope = scale * wrong**gamma * (gamma * right * log_right - wrong)
    grad_input.copy_(slope.where(positive, -slope))


def _check_arguments(
    check: Check, input: Tensor, target: Tensor, weight: Tensor, name: str, result: Tensor
) -> None:
    check.tensors(input=input, target=target, **{name: result})
    check.tensors(weight=weight)  # an empty one may be on any device
    check.floats(input=input, **{name: result})
    check.dtype("target", target, INDEX_TYPES)
    if input.ndim != 2:
        check.bad_shape("input", input, "(N, C)")
    check.shape("target", target, input.shape[:1])
    check.shape(name, result, input.shape)
    check.writable(name, result)
    if weight.numel() > 0:
        check.tensors(input=input, weight=weight)
        if weight.ndim != 1 or len(weight) < input.shape[1]:
            check.bad_shape("weight", weight, "(C,)", C=input.shape[1])


def _terms(
    check: Check, input: Tensor, target: Tensor, weight: Tensor, alpha: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Whether each logit is its row's class, the logit of the right answer, and its factor."""
    alpha, logits = check.number("alpha", as_number(alpha)), widened(input)
    positive = target[:, None] == torch.arange(input.shape[1], device=input.device)
    scale = torch.full_like(logits, 1 - alpha).masked_fill_(positive, alpha)
    if weight.numel() > 0:
        row = target.where((target >= 0) & (target < len(weight)), len(weight))
        scale *= F.pad(weight, (0, 1), value=1).index_select(0, row)[:, None]
    return positive, logits.where(positive, -logits), scale
