"""mmcv's focal loss, called as its wrapper calls it."""

from importlib import import_module

import pytest
import torch
import torch.nn.functional as F


@pytest.mark.usefixtures("ops")
@pytest.mark.parametrize(("gamma", "alpha"), [(2.0, 0.25), (0.0, 0.5), (1.5, 0.9)])
def test_the_loss_and_its_derivative_are_stock_torchs(gamma, alpha):
    logits, target = 8 * torch.randn(50, 3), torch.randint(4, (50,))  # 3 is the background
    exact, hot = logits.double().requires_grad_(), F.one_hot(target, 4)[:, :3].double()
    entropy = F.binary_cross_entropy_with_logits(exact, hot, reduction="none")
    balance = alpha * hot + (1 - alpha) * (1 - hot)
    expected = balance * (exact * (1 - 2 * hot)).sigmoid() ** gamma * entropy
    expected.sum().backward()

    kernels, inputs = import_module("mmcv._ext"), (logits, target, torch.empty(0))
    loss, slope = torch.zeros(2, 50, 3)
    kernels.sigmoid_focal_loss_forward(*inputs, loss, gamma=gamma, alpha=alpha)
    kernels.sigmoid_focal_loss_backward(*inputs, slope, gamma=gamma, alpha=alpha)
    torch.testing.assert_close([loss, slope], [expected.float(), exact.grad.float()])


@pytest.mark.usefixtures("ops")
def test_weighted_slopes_at_logits_that_overflowed():
    """A wrong answer's slope tends to its factor, and a right one's to 0."""
    logits, slope = torch.tensor([[torch.inf, -torch.inf]] * 3), torch.empty(3, 2)
    inputs = logits.half(), torch.arange(3), torch.tensor([2.0, 4.0])  # none for the background
    import_module("mmcv._ext").sigmoid_focal_loss_backward(*inputs, slope, gamma=2.0, alpha=0.25)
    assert slope.tolist() == [[0, 0], [3, -1], [0.75, 0]]
