"""`torch.vmap` and `torch.func.grad`, for every operator."""

import pytest
import torch

from records import each_record_with
from voxops._records.sample import differentiate, upstream_gradient

# Each takes a tensor's position and rank, and gives its mapped axis.
AXES = {
    "all": lambda position, rank: 0,
    "only the first": lambda position, rank: rank if position == 0 else None,
    "not the first": lambda position, rank: 1 if position > 0 else None,
}


def is_mappable(record):
    return not record.sized_by_data and not record.writes_argument


def stacked(groups):
    return [torch.stack(group) for group in zip(*groups, strict=True)]


@each_record_with(is_mappable)
@pytest.mark.parametrize("axis_of", AXES.values(), ids=list(AXES))
def test_vmap_equals_a_loop(record, axis_of):
    samples = [record.sample(seed=seed) for seed in range(3)]
    first = samples[0]
    axes = [axis_of(i, tensor.ndim) for i, tensor in enumerate(first.tensors)]
    axes = (1,) if axes == [None] else tuple(axes)
    groups = zip(*(sample.tensors for sample in samples), strict=True)
    leaves = [
        (group[0] if axis is None else torch.stack(group, axis)).requires_grad_(needed)
        for group, axis, needed in zip(groups, axes, first.needs_gradient, strict=True)
    ]

    def loop(*tensors):
        pairs = list(zip(tensors, axes, strict=True))
        elements = (
            [t if axis is None else t.select(axis, i) for t, axis in pairs] for i in range(3)
        )
        return stacked(first.bind(record.reference)(*element) for element in elements)

    mapped = torch.vmap(first.bind(record.function), axes)
    record.assert_close(differentiate(mapped, leaves), differentiate(loop, leaves))


@each_record_with(lambda record: is_mappable(record) and record.differentiable)
def test_per_sample_gradients(record):
    samples = [record.sample(seed=seed) for seed in range(3)]
    call = samples[0].bind(record.function)

    def loss(*tensors):
        return sum(
            (r * upstream_gradient(r)).sum() for r in call(*tensors) if r.is_floating_point()
        )

    wanted = tuple(i for i, needed in enumerate(samples[0].needs_gradient) if needed)
    actual = torch.vmap(torch.func.grad(loss, wanted))(*stacked(s.tensors for s in samples))
    expected = stacked(sample.evaluate(record.reference)[1] for sample in samples)
    record.assert_close(([], actual), ([], expected))


@each_record_with(lambda record: record.sized_by_data)
def test_vmap_refuses_results_that_the_data_sizes(record):
    sample = record.sample()
    with pytest.raises(
        NotImplementedError, match=f"^{record.name}: vmap needs results of one size"
    ):
        torch.vmap(sample.bind(record.function))(*stacked([sample.tensors] * 2))
