"""`python -m voxops run`, from the outside."""

import ast
import json
import os
import shutil
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import voxops
from voxops.__main__ import _main
from voxops._launcher import command
from voxops._launcher.devices import _backend_on, _on

LAUNCHER = [sys.executable, "-m", "voxops", "run"]


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a file in the working directory."""
    monkeypatch.chdir(tmp_path)

    def write_file(name, text):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(textwrap.dedent(text))
        return name

    return write_file


def attempt(*words, **environment):
    env = os.environ | environment
    return subprocess.run(words, capture_output=True, text=True, input="typed", env=env)


def printed_by(*words, **environment):
    result = attempt(*words, **environment)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("target", [["tools/probe.py"], ["-m", "tools.probe"]], ids=" ".join)
def test_a_script_sees_what_it_would_without_it(write, target):
    write("hidden/sitecustomize.py", "MARK = 'the user has one too'")
    write(
        "tools/probe.py",
        """
        import os, sys, sitecustomize
        print(os.sched_getaffinity(0) if sys.platform == "linux" else None)
        print(sys.argv, __name__, __file__, sys.path, sys.flags, sys.stdout.write_through)
        print(input(), sitecustomize.MARK, "torch" in sys.modules)
        sys.exit(7)
        """,
    )
    arguments = [*target, "--device", "npu", "-h", "--", "a b", ""]
    path = os.pathsep.join([str(Path("hidden").resolve()), str(Path(voxops.__file__).parents[1])])
    # With this, importing torch pins the launcher to one core.
    environment = {"PYTHONPATH": path, "OMP_PROC_BIND": "true"}
    plain = attempt(sys.executable, "-O", "-u", *arguments, **environment)
    ours = attempt(sys.executable, "-O", "-um", "voxops", "run", *arguments, **environment)
    assert (ours.returncode, ours.stdout, ours.stderr) == (7, plain.stdout, "")
    assert ours.stdout.endswith("typed the user has one too False\n")


def test_signals_reach_the_script_itself(write):
    script = write("wait.py", "import os, signal; print(os.getpid(), flush=True); signal.pause()")
    with subprocess.Popen([*LAUNCHER, script], stdout=subprocess.PIPE, text=True) as process:
        assert int(process.stdout.readline()) == process.pid
        process.terminate()
        assert process.wait() == -signal.SIGTERM


@pytest.mark.parametrize(
    "method", ["spawn", pytest.param("forkserver", marks=pytest.mark.exhaustive)]
)
def test_the_script_and_its_workers_have_voxops(write, method):
    script = write(
        "train.py",
        """
        import os, sys
        os.environ["OMP_NUM_THREADS"] = "1"
        import mx_driving
        import torch

        def report(_=None):
            volume, grid = torch.ones(1, 1, 2, 2, 2), torch.zeros(1, 1, 1, 1, 3)
            with torch.autograd.profiler.profile() as run:
                torch.nn.functional.grid_sample(volume, grid, align_corners=False)
            ours = any(event.name.startswith("voxops::") for event in run.function_events)
            return f"{mx_driving.__name__} {ours} {torch.get_num_threads()} {hasattr(grid, 'npu')}"

        if __name__ == "__main__":
            options = dict(num_workers=1, multiprocessing_context=sys.argv[1], collate_fn=report)
            print(report(), *torch.utils.data.DataLoader([0], **options), sep="\\n")
        """,
    )
    assert (
        printed_by(*LAUNCHER, script, method).splitlines()
        == ["voxops.compat.mx_driving True 1 False"] * 2
    )


def test_a_shell_script_passes_it_on_and_still_dies_of_a_broken_pipe(write):
    write("late.py", "import importlib; print(importlib.import_module('spconv').__name__)")
    script = write("train.sh", '#!/bin/sh\n"$1" late.py\nkill -PIPE $$\n')
    Path(script).chmod(0o755)
    result = attempt(*LAUNCHER, script, sys.executable)
    assert (result.returncode, result.stdout) == (-signal.SIGPIPE, "voxops.compat.spconv\n")


@pytest.mark.parametrize(
    ("code", "wakes"),
    [
        ("import json, importlib.util; importlib.util.find_spec('numpy')", False),
        ("import importlib.util; importlib.util.find_spec('spconv')", True),
        ("from importlib import import_module; import_module('torch')", True),
        ("import importlib; importlib.__import__('torch')", False),
        ("import importlib; importlib.__import__('torch'); import torch", True),
    ],
)
def test_what_wakes_it(write, code, wakes):
    """With toys in place of torch and voxops, which take seconds to import."""
    write("torch/__init__.py", "import torch")
    write("voxops/__init__.py", "import torch")
    write("voxops/_launcher/start.py", "def start(): print('started')")
    site = str(Path(command.__file__).with_name("site"))
    assert printed_by(sys.executable, "-c", code, PYTHONPATH=site) == "started\n" * wakes


def test_what_is_pythons_to_run_and_what_is_a_program(write):
    for name in ("train.py", "train", "package/__main__.py", "sh/notes.txt", "train.sh"):
        write(name, "")
    for name in ("train.py", "train", "package", "-m", "missing.py"):
        assert command._program(name) is None
    assert command._program("sh") == shutil.which("sh")  # though a folder has that name
    with pytest.raises(SystemExit, match=r"train\.sh is not executable; put `bash` before it"):
        command._program("train.sh")


def test_with_a_device_what_is_meant_for_accelerators_goes_there(write):
    script = write(
        "gpu_only.py",
        """
        import io, json, os, pickle, torch
        from concurrent.futures import ThreadPoolExecutor
        from unittest import mock

        class Doubled(torch.autograd.Function):
            forward = staticmethod(lambda ctx, x: x * 2)
            backward = staticmethod(lambda ctx, grad: grad * torch.full((), 2.0, device="cuda"))

        torch.cuda.set_device(0)
        x = torch.ones(2, device="cuda:1", requires_grad=True)
        model = torch.nn.Linear(2, 2).cuda().npu().to("npu:0").to(0).to(torch.device("cuda", 1))
        with torch.cuda.device(x.device):
            Doubled.apply(x.cuda(non_blocking=True).npu()).sum().backward()
        torch.cuda.synchronize()
        with mock.patch("torch.serialization.location_tag", lambda _: "cuda:3"):
            torch.save(x.detach(), file := io.BytesIO())
        assert b"cuda:3" in file.getvalue()
        os.environ["CUDA_VISIBLE_DEVICES"] = "0"
        with mock.patch("torch._C._cuda_getDeviceCount", lambda: 1, create=True):
            assert not torch.cuda.is_available()
        torch.cuda.reset_peak_memory_stats()
        generator = pickle.loads(pickle.dumps(torch.Generator(device="cuda")))
        assert isinstance(generator, torch.Generator)
        with torch.autocast("npu"), torch.cuda.amp.autocast():
            product = model(x)
        tensors = [
            product,
            torch.rand(1, generator=generator, device="cuda", pin_memory=True),
            ThreadPoolExecutor(1).submit(x.to, "cuda").result(),
            x.int().type(torch.cuda.DoubleTensor).type("torch.cuda.FloatTensor"),
            x.grad,
            model.weight,
            torch.load(io.BytesIO(file.getvalue())),
            torch.cuda.IntTensor(torch.Size([2])).zero_().pin_memory(),
            x.new_zeros(1, device=torch.cuda.current_device()).to("npu", torch.float64),
            x.to(torch.device("npu")),
            x.to("meta"),
        ]
        assert isinstance(x, torch.cuda.FloatTensor) and torch.cuda.BoolTensor != torch.BoolTensor
        print(json.dumps([x.grad.tolist(), *(f"{t.device} {t.dtype}" for t in tensors)]))
        """,
    )
    types = *["float32"] * 7, "int32", "float64", "float32"
    expected = [[2, 2], *(f"cpu torch.{name}" for name in types), "meta torch.float32"]
    assert json.loads(printed_by(*LAUNCHER, "--device", "cpu", script)) == expected


@pytest.mark.exhaustive
def test_with_a_device_it_compiles(write):
    script = write(
        "compiled.py",
        """
        import torch

        @torch.compile(backend="aot_eager", fullgraph=True)
        def step(x):
            return (x * 2).cuda() + (x * 3).npu() + torch.ones(1, device="cuda")

        print(step(torch.ones(1)))
        """,
    )
    assert printed_by(*LAUNCHER, "--device", "cpu", script) == "tensor([6.])\n"


@pytest.mark.exhaustive
def test_torchrun_trains_on_the_cpu_what_was_written_for_nccl(write):
    script = write(
        "ddp.py",
        """
        import os, torch, spconv
        rank = int(os.environ["LOCAL_RANK"])
        torch.cuda.set_device(rank)
        torch.distributed.init_process_group(backend="nccl")
        torch.distributed.barrier(torch.distributed.new_group([0, 1], None, "nccl"))
        layer = torch.nn.Linear(1, 1).cuda()
        model = torch.nn.parallel.DistributedDataParallel(layer, device_ids=[rank])
        model(torch.full((1,), 1.0 + rank, device=rank)).sum().backward()
        os.write(1, f"{layer.weight.grad.item()}\\n".encode())
        """,
    )
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    printed = printed_by(
        *LAUNCHER,
        "--device=cpu",
        *torchrun,
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
        script,
    )
    assert printed.split() == ["1.5", "1.5"]


def test_it_wakes_for_every_library_that_install_changes():
    source = ast.parse((Path(command.__file__).with_name("site") / "sitecustomize.py").read_text())
    libraries = next(ast.literal_eval(n.value) for n in source.body if isinstance(n, ast.Assign))
    before = set(sys.modules)
    with voxops.compat.install():
        watched = {vars(finder).get("_name", "torch") for finder in sys.meta_path}
        aliases = {name for name in set(sys.modules) - before if sys.modules[name].__name__ != name}
    assert {"mmcv", "spconv"} <= {name.partition(".")[0] for name in watched | aliases} <= libraries


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["run"], "name a script, or -m and a module"),
        (["run", "--device", "cpu", "-m"], "name a script, or -m and a module"),
        (["run", "--device", "npu", "train.py"], "invalid choice: 'npu'"),
        (["run", "--verbose", "train.py"], "unrecognized arguments: --verbose"),
    ],
)
def test_wrong_usage(words, message, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["voxops", *words])
    with pytest.raises(SystemExit, match="2"):
        _main()
    assert message in capsys.readouterr().err


def test_cuda_is_refused_where_there_is_none(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    with pytest.raises(SystemExit, match="--device cuda needs a GPU"):
        command.run(["train.py"], "cuda")


def test_the_npus_names_become_cudas():
    devices = "npu", "npu:2", 1, "cuda:1", "cpu", "meta", None
    assert [_on("cuda", device) for device in devices] == ["cuda", "cuda:2", *devices[2:]]


def test_back_ends_in_each_spelling():
    given = "NCCL", "hccl", "cpu:gloo,npu:hccl", "mpi", None
    assert [_backend_on("cpu", name) for name in given] == ["gloo"] * 3 + ["mpi", None]
    expected = ["nccl", "nccl", "cpu:gloo,cuda:nccl", "mpi", None]
    assert [_backend_on("cuda", name) for name in given] == expected
