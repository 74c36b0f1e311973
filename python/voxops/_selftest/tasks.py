"""What the child process is asked to do."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .._demo.timing import median_seconds
from .._records import Record, Sample
from .._records.sample import upstream_gradient
from .comparison import Case, assert_like_cpu
from .device import Device

Records = Callable[[], Sequence[Record]]  # a function can be sent to a child, and a record cannot

_SECONDS = 0.2  # of timing, for each operator


def compare(records: Records, index: int, case: Case, target: Device) -> str | None:
    """What is wrong, if anything."""
    record = records()[index]
    modes = (False, True) if target.has_kernels else (False,)
    try:
        assert_like_cpu(record, case.draw(record), target.device, modes)
    except AssertionError as error:
        return str(error)
    return None


def time_both(records: Records, index: int, target: Device) -> list[float]:
    """Seconds of a large call with its gradients: ours, then the reference's if it runs there."""
    record = records()[index]
    sample = record.sample(sizes=record.large).to(target.device)

    jobs = [_warm_job(record.function, sample, target.device)]
    # A device may lack what the reference needs. voxops then uses the CPU.
    with contextlib.suppress(*(() if target.has_kernels else (RuntimeError, TypeError))):
        jobs.append(_warm_job(record.reference, sample, target.device))
    return median_seconds(jobs, 1, _SECONDS)


def _warm_job(
    function: Callable[..., Any], sample: Sample, device: torch.device
) -> Callable[[], None]:
    """As `sample.evaluate`, without the cost of making the gradients that are passed back."""
    call, leaves = sample.bind(function), sample.leaves()
    wanted = [leaf for leaf in leaves if leaf.requires_grad]
    upstream: list[torch.Tensor] = []

    def job() -> None:
        if outputs := [result for result in call(*leaves) if result.requires_grad]:
            upstream[:] = upstream or map(upstream_gradient, outputs)
            torch.autograd.grad(outputs, wanted, upstream, allow_unused=True)
        torch.empty(1, device=device).cpu()  # waits, also on a device that has no `synchronize`

    job()
    return job
