"""Runs a model that has deformable attention with and without `voxops.compat.install()`.

    python deformable_models.py {compare,measure} MODEL

The weights are random. The last line printed is JSON.
"""

import contextlib
import ctypes
import json
import os
import re
import sys
import time
from pathlib import Path
from unittest import mock

import torch

import voxops
from voxops import _core

WAYS = {"stock": contextlib.nullcontext, "voxops": voxops.compat.install}
SMALL = 256, 320
REPEATS = {"prediction": 3, "step": 1}


def deformable_detr():
    from transformers import DeformableDetrConfig, DeformableDetrForObjectDetection

    model = DeformableDetrForObjectDetection(DeformableDetrConfig(num_labels=91))
    return model, lambda image: outputs_of(model(image), "logits", "pred_boxes")


def rt_detr_v2():
    from transformers import RTDetrV2Config, RTDetrV2ForObjectDetection

    model = RTDetrV2ForObjectDetection(RTDetrV2Config(num_labels=80))
    return model, lambda image: outputs_of(model(image), "logits", "pred_boxes")


def mask2former():
    from transformers import Mask2FormerConfig, Mask2FormerForUniversalSegmentation

    model = Mask2FormerForUniversalSegmentation(Mask2FormerConfig(num_labels=80))
    names = "class_queries_logits", "masks_queries_logits"
    return model, lambda image: outputs_of(model(image), *names)


def dino():
    with voxops.compat.install():  # mmcv-lite cannot be imported without it
        import mmdet
        from mmdet.registry import MODELS
        from mmdet.structures import DetDataSample
        from mmengine import Config, init_default_scope

        init_default_scope("mmdet")
        configs = Path(mmdet.__file__).parent / ".mim" / "configs"
        config = Config.fromfile(configs / "dino" / "dino-4scale_r50_8xb2-12e_coco.py")
        model = MODELS.build(config.model)

    def run(image):
        size = tuple(image.shape[2:])
        sample = DetDataSample(metainfo={"batch_input_shape": size, "img_shape": size})
        return [layers[-1] for layers in model(image, [sample], mode="tensor")]

    return model, run


# With the size of image that each is used at.
MODELS = {
    "deformable_detr": (deformable_detr, (800, 1333)),
    "rt_detr_v2": (rt_detr_v2, (640, 640)),
    "mask2former": (mask2former, (800, 1344)),
    "dino": (dino, (800, 1333)),
}


def outputs_of(result, *names):
    return [result[name] for name in names]


def build(name):
    """As initialised, many layers are zero: all queries would then sample at pixels' centres, where
    the gradient jumps, and no gradient would come from the boxes."""
    torch.manual_seed(0)
    model, run = MODELS[name][0]()
    for layer in model.modules():
        if isinstance(layer, torch.nn.Linear) and not layer.weight.any():
            torch.nn.init.normal_(layer.weight, std=0.02)
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
    with torch.no_grad():  # or activations would fade from one normalisation to the next
        norms = [
            layer for layer in model.eval().modules() if isinstance(layer, torch.nn.BatchNorm2d)
        ]
        for layer in norms:
            layer.train()
        run(torch.randn(1, 3, *SMALL))
    return model.eval(), run


def with_gradients(model, run, image):
    """The outputs, and the parameters' gradients for a fixed random loss, each as one vector."""
    outputs = torch.cat([output.flatten() for output in run(image)])
    factors = torch.randn(outputs.shape, generator=torch.Generator().manual_seed(1))
    model.zero_grad()
    (outputs * factors).sum().backward()
    gradients = {n: p.grad.flatten() for n, p in model.named_parameters() if p.grad is not None}
    return {
        "outputs": outputs.detach(),
        "gradients": torch.cat(list(gradients.values())),
        "offsets' gradients": torch.cat([g for n, g in gradients.items() if "sampling_off" in n]),
    }


def same_proposals():
    """Each `torch.topk` picks what the first did, as rounding would reorder near ties."""
    topk, picks = torch.topk, []

    def replay(scores, k, dim):
        if not picks:
            picks.append(topk(scores, k, dim=dim).indices)
        return scores.gather(dim, picks[0]), picks[0]

    return mock.patch("torch.topk", replay)


def counting(kernel):
    return mock.patch.object(_core, kernel, wraps=getattr(_core, kernel))


def compare(name):
    """Relative differences: between the two ways, and between stock float32 and float64."""
    (model, run), image = build(name), torch.randn(1, 3, *SMALL)
    results, calls = {}, {}
    with same_proposals():
        for dtype in (torch.float32, torch.float64):
            for way, context in WAYS.items():
                with (
                    context(),
                    counting("deformable_attention") as forward,
                    counting("deformable_attention_backward") as backward,
                ):
                    results[way, dtype] = with_gradients(model.to(dtype), run, image.to(dtype))
                calls[way] = forward.call_count, backward.call_count

    def difference(first, second):
        pairs = (
            (key, value.double(), results[second][key]) for key, value in results[first].items()
        )
        return {key: ((a - b).norm() / b.double().norm()).item() for key, a, b in pairs}

    return {
        "kernel calls": calls,
        "float32": difference(("voxops", torch.float32), ("stock", torch.float32)),
        "float64": difference(("voxops", torch.float64), ("stock", torch.float64)),
        "stock's rounding": difference(("stock", torch.float32), ("stock", torch.float64)),
    }


def others_seconds():
    """The CPU time of the machine's other processes, and of its host's other guests."""
    ticks = [int(word) for word in Path("/proc/stat").read_text().split()[1:9]]
    return (sum(ticks) - ticks[3] - ticks[4]) / os.sysconf("SC_CLK_TCK") - time.process_time()


def cost_of(job):
    """Seconds, the process's peak resident GB meanwhile, and how many cores others kept busy."""
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # forgets the earlier peak
    others, start = others_seconds(), time.perf_counter()
    job()
    seconds = time.perf_counter() - start
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024e-9
    return seconds, peak, (others_seconds() - others) / seconds


def measure(name):
    """The seconds and GB of the fastest of several runs, which alternate between the ways."""
    (model, run), image = build(name), torch.randn(1, 3, *MODELS[name][1])

    def step():
        sum(output.square().mean() for output in run(image)).backward()
        model.zero_grad()

    report = {}
    for task, job in {"prediction": torch.no_grad()(lambda: run(image)), "step": step}.items():
        for _ in range(REPEATS[task]):
            for way, context in WAYS.items():
                with context():
                    seconds, peak, load = cost = cost_of(job)
                report.setdefault(f"{task}, {way}", []).append(cost)
                line = f"{seconds:.2f} s, {peak:.2f} GB, beside {load:.2f} busy cores"
                print(f"{name} {task}, {way}: {line}", flush=True)
    return {key: min(costs)[:2] for key, costs in report.items()}


if __name__ == "__main__":
    action, name = sys.argv[1:]
    print(json.dumps({"compare": compare, "measure": measure}[action](name)))
