"""Compares an operator on a device with the CPU's kernels, and those with the reference."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from .._records import Arguments, Record, Sample
from .._records.sample import Outcome

FLOATS = torch.float32, torch.float64, torch.float16, torch.bfloat16


@dataclass(frozen=True)
class Case:
    """How to draw a record's inputs. `channels` applies if the operator has any."""

    dtype: torch.dtype = torch.float32
    channels: int = 16
    channels_last: bool = False
    large: bool = False
    edge_cases: bool = True
    variant: Arguments = field(default_factory=dict)
    seed: int = 0

    def draw(self, record: Record) -> Sample:
        sizes = dict(record.large if self.large else {})
        if "channels" in record.sizes:
            sizes["channels"] = self.channels
        sample = record.sample(
            self.dtype,
            sizes=sizes,
            variant=self.variant,
            edge_cases=self.edge_cases,
            wide_geometry=True,
            seed=self.seed,
        )
        return sample.map(channels_last) if self.channels_last else sample

    def describe(self, record: Record) -> str:
        traits = {
            str(self.dtype).removeprefix("torch."): True,
            f"channels={self.channels}": "channels" in record.sizes,
            "channels last": self.channels_last,
            "large": self.large,
            "edge cases": self.edge_cases and record.edge_cases is not None,
        }
        options = (f"{name}={value!r}" for name, value in self.variant.items())
        return ", ".join([*filter(traits.get, traits), *options])


def cases_of(record: Record, dtypes: Sequence[torch.dtype]) -> list[Case]:
    """The simplest first. Every variant meets every type, and they take the layouts in turn."""
    layouts = [Case(channels=19), Case(channels=40, channels_last=True)]
    if "channels" in record.sizes:
        layouts.append(Case(channels=1))
    cases = [Case(edge_cases=False)]
    cases += [replace(layout, dtype=dtype) for dtype in dtypes for layout in layouts]
    pairs = itertools.product(record.variants, dtypes)
    for (variant, dtype), layout in zip(pairs, itertools.cycle(layouts)):
        cases.append(replace(layout, dtype=dtype, variant=variant))
    cases.append(Case(channels=19, large=True))
    if torch.float16 in dtypes:
        cases.append(Case(torch.float16, channels=40, channels_last=True, large=True))
    return cases


def channels_last(tensor: Tensor) -> Tensor:
    return tensor.movedim(1, -1).contiguous().movedim(-1, 1) if tensor.ndim > 2 else tensor


@contextlib.contextmanager
def deterministic(enabled: bool = True) -> Iterator[None]:
    """As `torch.use_deterministic_algorithms`, which takes a second to import the compiler."""
    before = torch.get_deterministic_debug_mode()
    torch.set_deterministic_debug_mode("error" if enabled else "default")
    try:
        yield
    finally:
        torch.set_deterministic_debug_mode(before)


def assert_like_cpu(
    record: Record, sample: Sample, device: torch.device | str, modes: Sequence[bool] = (False,)
) -> None:
    """With deterministic mode as each of `modes`. The CPU itself is held to the reference."""
    on_cpu = torch.device(device).type == "cpu"
    expected = sample.evaluate(record.reference if on_cpu else record.function)
    for enabled in modes:
        with deterministic(enabled):
            actual = sample.to(device).evaluate(record.function)
        _assert_same_outcome(record, actual, expected, " in deterministic mode" * enabled)


def assert_close(actual: Any, expected: Any, *, exact: bool = False) -> None:
    """Indices are equal. Values differ by a rounding each, and by the order of float32 sums."""
    for a, e in zip(pytree.tree_leaves(actual), pytree.tree_leaves(expected), strict=True):
        rtol = atol = 0.0
        if e.is_floating_point() and e.numel() > 0 and not exact:
            noise = 1e-13 if e.dtype == torch.float64 else 2e-5
            rtol, atol = torch.finfo(e.dtype).eps, noise * e.nan_to_num(0, 0, 0).abs().max().item()
        torch.testing.assert_close(a.cpu(), e.cpu(), rtol=rtol, atol=atol, equal_nan=True)


def _assert_same_outcome(record: Record, actual: Outcome, expected: Outcome, when: str) -> None:
    tolerances = {"result": record.tolerance, "gradient": record.gradient_tolerance}
    for (kind, tolerance), ours, theirs in zip(tolerances.items(), actual, expected, strict=True):
        for position, (a, e) in enumerate(zip(ours, theirs, strict=True)):
            try:
                assert_close(a, e, exact=tolerance is None)
            except AssertionError as error:
                raise AssertionError(f"{kind} {position}{when}: {error}") from None
