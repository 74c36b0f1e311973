"""Python threads, forked workers and distributed training."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader

import voxops
from model import Model, every_operator, loss_of, results_and_gradients, scene


def assert_equal(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def test_threads_do_not_disturb_each_other():
    scenes = [scene(points=20_000, channels=3 + i) for i in range(8)]

    def train(inputs):
        return results_and_gradients(every_operator, inputs)

    with ThreadPoolExecutor(4) as pool:
        assert_equal(list(pool.map(train, scenes)), [train(inputs) for inputs in scenes])


def test_the_kernel_releases_the_gil():
    """With switching turned off, the watcher finds the kernel running only if it let go."""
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
    scenes = [scene(points=20_000) for _ in range(4)]
    expected = [every_operator(*inputs) for inputs in scenes]
    loader = DataLoader(
        scenes,
        batch_size=None,
        collate_fn=lambda inputs: every_operator(*inputs),
        num_workers=2,
        multiprocessing_context="fork",
        timeout=60,
    )
    assert_equal(list(loader), expected)


def gradients_of(model, inputs):
    loss_of(model(*inputs)).backward()
    return [parameter.grad for parameter in model.parameters()]


def train_one_rank(rank, folder, model, inputs):
    store = dist.FileStore(str(folder / "store"), 2)
    dist.init_process_group(
        "gloo", store=store, rank=rank, world_size=2, timeout=timedelta(minutes=1)
    )
    own = [tensor.chunk(2)[rank] for tensor in inputs]
    torch.save(gradients_of(DistributedDataParallel(model), own), folder / f"{rank}.pt")
    dist.destroy_process_group()


def test_two_ranks_get_the_gradients_of_one_process(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")
    model, inputs = Model(), scene(batches=4)
    torch.multiprocessing.spawn(train_one_rank, (tmp_path, model, inputs), nprocs=2)
    expected = gradients_of(model, inputs)
    for rank in range(2):
        torch.testing.assert_close(torch.load(tmp_path / f"{rank}.pt"), expected)
