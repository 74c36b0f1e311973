"""The second derivatives of an operator that is linear in each of two factors."""

from collections.abc import Sequence

from torch import Tensor

from .dispatch import Kernel


def differentiate_gradients(
    forward: Kernel,
    backward: Kernel,
    inputs: Sequence[Tensor],
    outer: Sequence[Tensor | None],
    wanted: Sequence[bool],
) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
    """Takes the gradients of a backward pass's two results to those of its three inputs.

    Args:
        forward: (a, b) -> output.
        backward: (grad_output, a, b, for_a, for_b) -> (grad_a, grad_b).
        inputs: grad_output, a and b.
    """
    (grad_output, a, b), (outer_a, outer_b), (for_output, for_a, for_b) = inputs, outer, wanted
    terms, grad_a, grad_b = [], None, None
    if outer_a is not None:
        terms.append((outer_a, b))
        grad_b = backward(grad_output, outer_a, b, False, for_b)[1]
    if outer_b is not None:
        terms.append((a, outer_b))
        grad_a = backward(grad_output, a, outer_b, for_a, False)[0]
    sums = [forward(*term) for term in terms if for_output]
    return sum(sums[1:], sums[0]) if sums else None, grad_a, grad_b
