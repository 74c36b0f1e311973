"""Python threads, forked workers and distributed training."""

import multiprocessing
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial

import numpy as np
import pytest
import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader

import voxops
from records import RECORDS, assert_same_bits, each_record


@each_record
def test_threads_do_not_disturb_each_other(record):
    samples = [record.sample(sizes=record.large, seed=seed) for seed in range(8)]

    def train(sample):
        return sample.evaluate(record.function)

    with ThreadPoolExecutor(4) as pool:
        assert_same_bits(list(pool.map(train, samples)), [train(sample) for sample in samples])


def test_the_kernel_releases_the_gil():
    """Thread switching is off, so the watcher sees the kernel only if it released the GIL."""
    volume, main, seen = torch.randn(1, 8, 64, 64, 64), threading.get_ident(), threading.Event()
    inside, done = [], threading.Event()

    def note(_frame, event, function):
        if event.startswith("c_"):  # PyTorch's own functions release it too; ours raise no event
            inside[:] = [function] if event == "c_call" else []

    def watch():
        while not done.wait(0.0001):
            if sys._current_frames()[main].f_code.co_name == "_native" and not inside:
                seen.set()

    watcher, interval = threading.Thread(target=watch), sys.getswitchinterval()
    sys.setswitchinterval(1000)
    watcher.start()
    sys.setprofile(note)
    try:
        for _ in range(2000):
            voxops.adaptive_max_pool3d(volume, 8)
            if seen.is_set():
                break
    finally:
        sys.setprofile(None)
        done.set()
        sys.setswitchinterval(interval)
        watcher.join()
    assert seen.is_set()


def test_forked_workers_after_the_parent_has_used_its_threads():
    jobs = [(record.function, record.sample(sizes=record.large)) for record in RECORDS]

    def run(index):
        function, sample = jobs[index]
        return sample.bind(function)(*sample.tensors)

    expected = [run(index) for index in range(len(jobs))]
    loader = DataLoader(
        range(len(jobs)),
        batch_size=None,
        collate_fn=run,
        num_workers=2,
        multiprocessing_context="fork",
        timeout=60,
    )
    assert_same_bits(list(loader), expected)


def large_results():
    """As arrays: a tensor would be sent through shared memory, which ends with its worker."""
    samples = [(record.function, record.sample(sizes=record.large)) for record in RECORDS]
    with voxops.accelerate():
        results = [F.adaptive_max_pool3d(torch.arange(2.0**20).view(4, 64, 64, 64), 8)]
    results += [sample.bind(function)(*sample.tensors)[0] for function, sample in samples]
    return [result.numpy() for result in results]


@pytest.mark.parametrize(
    ("method", "initializer"),
    [
        ("fork", partial(torch.set_num_threads, 1)),
        pytest.param("spawn", None, marks=pytest.mark.exhaustive),
        pytest.param("forkserver", None, marks=pytest.mark.exhaustive),
    ],
)
def test_each_cure_for_a_pool_that_would_hang(method, initializer):
    """A plain forked worker waits for ever on OpenMP's threads, which it did not inherit."""
    expected = large_results()
    with multiprocessing.get_context(method).Pool(1, initializer) as pool:
        np.testing.assert_equal(pool.apply_async(large_results).get(timeout=300), expected)


class Gains(torch.nn.Module):
    """Scales each operator's differentiable arguments by a parameter, and returns a loss."""

    def __init__(self):
        super().__init__()
        self.gains = torch.nn.ParameterDict(
            {record.name: torch.ones(()) for record in RECORDS if record.differentiable}
        )

    def forward(self, seed):
        loss = 0
        for record in (record for record in RECORDS if record.differentiable):
            sample, gain = record.sample(seed=seed), self.gains[record.name]
            pairs = zip(sample.tensors, sample.needs_gradient, strict=True)
            results = sample.bind(record.function)(*(t * gain if on else t for t, on in pairs))
            loss = loss + results[0].square().mean()
        return loss


def gradients_of(model, *seeds):
    (sum(map(model, seeds)) / len(seeds)).backward()
    return [parameter.grad for parameter in model.parameters()]


def train_one_rank(rank, folder):
    store = dist.FileStore(str(folder / "store"), 2)
    dist.init_process_group(
        "gloo", store=store, rank=rank, world_size=2, timeout=timedelta(minutes=1)
    )
    torch.save(gradients_of(DistributedDataParallel(Gains()), rank), folder / f"{rank}.pt")
    dist.destroy_process_group()


@pytest.mark.exhaustive
def test_two_ranks_get_the_gradients_of_one_process(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")
    torch.multiprocessing.spawn(train_one_rank, (tmp_path,), nprocs=2)
    expected = gradients_of(Gains(), 0, 1)
    assert all(gradient.isfinite() and gradient != 0 for gradient in expected)
    for rank in range(2):
        torch.testing.assert_close(torch.load(tmp_path / f"{rank}.pt"), expected)
