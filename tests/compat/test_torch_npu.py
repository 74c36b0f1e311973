"""The stand-in for torch_npu."""

import subprocess
import sys

import pytest
import torch
from torch.testing import assert_close

from voxops.compat import _torch_npu as torch_npu


def attention(q, k, v, hidden=None):
    """Of (B, S, N, D), with a scale of 0.5."""
    k, v = (t.repeat_interleave(q.shape[2] // t.shape[2], 2) for t in (k, v))
    scores = 0.5 * torch.einsum("bqnd,bknd->bnqk", q, k)
    scores = scores if hidden is None else scores.masked_fill(hidden, -torch.inf)
    return torch.einsum("bnqk,bknd->bqnd", scores.softmax(-1), v)


LAYOUTS = {
    "BSND": lambda t: t,
    "BNSD": lambda t: t.transpose(1, 2),
    "BSH": lambda t: t.flatten(2),
    "SBH": lambda t: t.flatten(2).transpose(0, 1),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("key_heads", [4, 2])
@pytest.mark.parametrize("mode", [None, 0, 1, 2, 3])
def test_attention(layout, key_heads, mode):
    q, (k, v) = torch.randn(2, 3, 4, 6).double(), torch.randn(2, 2, 5, key_heads, 6).double()
    mask = hidden = None
    if mode in (0, 1):
        mask = hidden = (torch.rand(2, 1, 3, 5) < 0.5) & (torch.arange(5) > 0)
    elif mode in (2, 3):
        mask = torch.ones(16, 16).triu(1).bool()
        hidden = torch.arange(5) > torch.arange(3)[:, None] + (2 if mode == 3 else 0)
    arrange, options = LAYOUTS[layout], {"atten_mask": mask, "sparse_mode": mode or 0, "scale": 0.5}
    results = torch_npu.npu_fusion_attention(*map(arrange, (q, k, v)), 4, layout, **options)
    assert len(results) == 7
    assert_close(results[0], arrange(attention(q, k, v, hidden)))


def test_attention_keeps_packed_sequences_apart():
    q, (k, v) = torch.randn(5, 2, 4).double(), torch.randn(2, 7, 2, 4).double()
    hidden = (torch.arange(5)[:, None] < 2) != (torch.arange(7) < 4)
    ends = {"actual_seq_qlen": (2, 5), "actual_seq_kvlen": (4, 7)}
    output = torch_npu.npu_fusion_attention(q, k, v, 2, "TND", scale=0.5, **ends)[0]
    assert_close(output, attention(q[None], k[None], v[None], hidden)[0])
    assert not torch_npu.npu_fusion_attention(q, k, v, 2, "TND", keep_prob=0, **ends)[0].any()
    with pytest.raises(ValueError, match="actual_seq_qlen must rise to 5"):
        torch_npu.npu_fusion_attention(q, k, v, 2, "TND")
    with pytest.raises(NotImplementedError, match="sparse_mode must be from 0 to 3"):
        torch_npu.npu_fusion_attention(q, k, v, 2, "TND", sparse_mode=4, **ends)


def test_rms_norm():
    x, gamma = torch.randn(2, 3, 4), torch.randn(3, 4)
    output, rstd = torch_npu.npu_rms_norm(x, gamma, epsilon=0.1)
    assert_close(output, torch.nn.functional.rms_norm(x, (3, 4), gamma, 0.1))
    assert_close(x * rstd * gamma, output)


def test_rotary_embedding_is_a_complex_product():
    x, angle = torch.randn(2, 3, 8), torch.randn(3, 4)
    turn, twice = torch.exp(1j * angle), angle.repeat(1, 2)
    product = torch.complex(x[..., :4], x[..., 4:]) * turn
    expected = torch.cat([product.real, product.imag], -1)
    assert_close(torch_npu.npu_rotary_mul(x, twice.cos(), twice.sin()), expected)
    pairs = angle.repeat_interleave(2, 1)
    expected = torch.view_as_real(torch.view_as_complex(x.view(2, 3, 4, 2)) * turn).flatten(2)
    assert_close(torch_npu.npu_rotary_mul(x, pairs.cos(), pairs.sin(), "interleave"), expected)


@pytest.mark.parametrize("name", ["Adam", "AdamW", "SGD"])
def test_optimizers_clip_all_groups_together(name):
    a, b = (torch.nn.Parameter(torch.ones(1)) for _ in range(2))
    optimizer = getattr(torch_npu.optim, f"NpuFused{name}")([{"params": [a]}, {"params": [b]}], 0.1)
    a.grad, b.grad = torch.tensor([3.0]), torch.tensor([4.0])
    assert optimizer.clip_grad_norm_fused_(max_norm=1) == 5
    assert_close(torch.cat([a.grad, b.grad]), torch.tensor([0.6, 0.8]))
    assert isinstance(optimizer, getattr(torch.optim, name))


SCRIPT = """
import torch_npu, torch, torch.npu.amp
from torch_npu.contrib import transfer_to_npu
from torch_npu.npu.amp.autocast_mode import autocast
from torch_npu.optim import NpuFusedAdamW
from mx_driving.patcher import default_patcher_builder

torch.npu.config.allow_internal_format = False
torch_npu.npu.set_compile_mode(jit_compile=False)
torch.npu.set_device("npu:0"), torch.npu.manual_seed_all(1)
torch.npu.synchronize(), torch.npu.empty_cache()
assert torch.npu is torch_npu.npu and autocast is torch.npu.amp.autocast
assert (torch.npu.is_available(), torch.npu.device_count()) == (False, 1)
assert torch.npu.FloatTensor(2).npu().is_cpu and not hasattr(torch_npu, "npu_conv2d")

from mmengine.optim.optimizer.builder import OPTIMIZERS
from mmcv.device.npu import NPUDistributedDataParallel
assert NpuFusedAdamW in OPTIMIZERS.classes
assert NPUDistributedDataParallel().train_step("packed") == "unpacked on [-1]"
with default_patcher_builder.build():
    import numpy
    print(numpy.float(1))
"""

PACKAGES = {
    "mmengine/optim/optimizer/builder.py": """
class OPTIMIZERS:
    classes = []
    def register_module(module, force): OPTIMIZERS.classes.append(module)
""",
    "mmcv/device/npu.py": "NPUDistributedDataParallel = None",
    "mmcv/parallel.py": """
class MMDataParallel: pass
class MMDistributedDataParallel:
    device_ids = None
    forward = train_step = val_step = lambda self, batch: batch
    def scatter(self, args, kwargs, devices): return [(f"un{args[0]} on {devices}",)], [kwargs]
""",
}


def test_a_script_for_an_npu_runs_under_the_launcher(tmp_path):
    for name, source in {"train.py": SCRIPT, **PACKAGES}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(source)
    for package in ("mmcv", "mmengine"):
        (tmp_path / package / "__init__.py").touch()
    command = [sys.executable, "-m", "voxops", "run", "--device", "cpu", tmp_path / "train.py"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (result.stdout, result.stderr) == ("1.0\n", "")


def test_the_real_package_wins(tmp_path, monkeypatch):
    (tmp_path / "torch_npu.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    torch_npu.supply()
    assert "torch_npu" not in sys.modules
    assert not hasattr(torch, "npu")
