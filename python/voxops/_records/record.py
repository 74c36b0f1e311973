"""What generic checks need to know of an operator."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from .sample import Arguments, Outcome, Sample


@dataclass(frozen=True, kw_only=True)
class Record:
    """An operator, its reference, and inputs for both.

    Attributes:
        name: Of its operator in `torch.ops.voxops`, which its errors also begin with.
        function: The public function, or else the private one that calls the operator.
        reference: The same in stock PyTorch, with the same gradients.
        inputs: Draws the arguments by name, in float32 and int64, away from any kink. Its
            parameters are sizes. Their defaults are small and at least 2, and each may be 0.
        large: Sizes at which the kernels split their work between threads.
        variants: Arguments to change, for each mode other than the default.
        edge_cases: Takes the arguments, and returns some with ties or values that are not finite.
        differentiable: The arguments that get a gradient.
        geometry: The arguments that the kernels read as float32 beside a half type.
        typed_as: The arguments whose types promote to that of the float results. By default, the
            first that holds floats.
        extra_columns: The arguments that may have more columns, which are ignored.
        batch_is_optional: Whether all the tensors, and then the results, may lack the batch axis.
        widened_by_autocast: The arguments that the CPU's autocast makes float32.
        tolerance: How far results may be from the reference's, beyond one rounding, in epsilons
            of the type of the arithmetic times the largest value. None asks for equality.
        gradient_tolerance: The same, for gradients.
        must_not_be_empty: The sizes for which 0 raises ValueError.
        with_output_size: Takes n, and returns the arguments that give a result an axis of n.
        needs_float64: Whether the reference uses float64 whatever the type, so that a device
            without it falls back to the CPU.
        sized_by_data: Whether the shape of a result depends on the values of the inputs.
        writes_argument: Whether the operator writes into an argument, and so has no vmap rule.
        exports_to_onnx: Whether it has a form in standard operators. Export refuses the others.
        fixed_in_onnx: The sizes that an exported model cannot leave free.
    """

    name: str
    function: Callable[..., Any]
    reference: Callable[..., Any]
    inputs: Callable[..., Arguments]
    large: Mapping[str, int]
    variants: Sequence[Arguments] = ()
    edge_cases: Callable[[Arguments], Arguments] | None = None
    differentiable: tuple[str, ...] = ()
    geometry: tuple[str, ...] = ()
    typed_as: tuple[str, ...] = ()
    extra_columns: tuple[str, ...] = ()
    batch_is_optional: bool = False
    widened_by_autocast: tuple[str, ...] = ()
    tolerance: float | None = None
    gradient_tolerance: float | None = None
    must_not_be_empty: tuple[str, ...] = ()
    with_output_size: Callable[[int], Arguments] | None = None
    needs_float64: bool = False
    sized_by_data: bool = False
    writes_argument: bool = False
    exports_to_onnx: bool = False
    fixed_in_onnx: tuple[str, ...] = ()

    @property
    def sizes(self) -> dict[str, int]:
        """The default of each."""
        return {name: p.default for name, p in inspect.signature(self.inputs).parameters.items()}

    def sample(
        self,
        dtype: torch.dtype = torch.float32,
        *,
        sizes: Mapping[str, int] | None = None,
        variant: Arguments | None = None,
        edge_cases: bool = False,
        wide_geometry: bool = False,
        seed: int = 0,
    ) -> Sample:
        """On the CPU. With `wide_geometry`, geometry is float32 if `dtype` is a half type."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            arguments = self.inputs(**sizes or {}) | (variant or {})
            if edge_cases and self.edge_cases is not None:
                arguments |= self.edge_cases(arguments)
        wide = torch.promote_types(dtype, torch.float32) if wide_geometry else dtype
        typed = {
            name: _cast_floats(value, wide if name in self.geometry else dtype)
            for name, value in arguments.items()
        }
        return Sample(typed, self.differentiable)

    def assert_close(self, actual: Outcome, expected: Outcome) -> None:
        """Shapes, types and integers are equal, and floats are within the tolerances."""
        tolerances = self.tolerance, self.gradient_tolerance
        for ours, theirs, tolerance in zip(actual, expected, tolerances, strict=True):
            for a, e in zip(ours, theirs, strict=True):
                _assert_close(a.cpu(), e.cpu(), tolerance)


def _cast_floats(value: Any, dtype: torch.dtype) -> Any:
    return pytree.tree_map_only(
        Tensor, lambda tensor: tensor.to(dtype) if tensor.is_floating_point() else tensor, value
    )


def _assert_close(actual: Tensor, expected: Tensor, tolerance: float | None) -> None:
    rtol = atol = 0.0
    if tolerance is not None and expected.is_floating_point() and expected.numel() > 0:
        arithmetic = torch.finfo(torch.promote_types(expected.dtype, torch.float32))
        rtol = torch.finfo(expected.dtype).eps
        atol = tolerance * arithmetic.eps * expected.nan_to_num(0, 0, 0).abs().max().item()
    torch.testing.assert_close(actual, expected, rtol=rtol, atol=atol, equal_nan=True)
