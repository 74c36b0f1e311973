"""Times the CUDA kernels beside ATen or the reference, at batch 8. `./dev gpu` runs it."""

import argparse
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

import voxops
from voxops import reference

from . import sensors, workloads
from .case import Case, Result, size_of
from .measure import check

_ROUNDS = 9

_Operator = Callable[..., Result]


class _Bench:
    def __init__(self, device: str) -> None:
        self.device, self.failed = device, False
        # A rehearsal on the CPU only has to reach every line.
        self.batch, self.rounds = (8, _ROUNDS) if device == "cuda" else (1, 1)
        block = torch.randn(self.batch << 25, device=device)
        self.bandwidth = (
            2 * block.nbytes / self.seconds(partial(torch.empty_like(block).copy_, block))
        )

    def seconds(self, job: Callable[[], object]) -> float:
        if self.device != "cuda":
            start = time.perf_counter()
            job()
            return time.perf_counter() - start
        job()
        events = [torch.cuda.Event(enable_timing=True) for _ in range(self.rounds + 1)]
        events[0].record()
        for event in events[1:]:
            job()
            event.record()
        torch.cuda.synchronize()
        return (
            float(statistics.median(map(torch.cuda.Event.elapsed_time, events, events[1:]))) / 1e3
        )

    def batched(self, *tensors: Tensor) -> list[Tensor]:
        return [t.to(self.device)[torch.arange(self.batch) % len(t)] for t in tensors]

    def report(self, name: str, case: Case, *, deterministic: bool = False) -> None:
        case = replace(case, ours=partial(_run, case.ours, deterministic))
        try:
            written, verdict = check(case), ""
        except AssertionError as error:  # still timed: a second chance at the GPU may be far off
            written, verdict = 0, f"  WRONG: {' '.join(str(error).split())[:200]}"
            self.failed = True
        ours, peer = self.seconds(case.ours), self.seconds(case.peer)
        share = (case.bytes_read + written) / ours / self.bandwidth
        figures = f"{ours * 1e3:9.3f}{peer * 1e3:10.3f}{peer / ours:8.1f}{share:9.0%}"
        print(f"{name:<52}{figures}  {case.peer_name}{verdict}", flush=True)


def _run(job: Callable[[], Result], deterministic: bool) -> Result:
    if not deterministic:
        return job()
    torch._C._set_deterministic_algorithms(True)  # the public switch is slow enough to be timed
    try:
        return job()
    finally:
        torch._C._set_deterministic_algorithms(False)


def _first(result: Result) -> Tensor:
    return result[0] if isinstance(result, tuple) else result


def _both_ways(
    ours: _Operator, peer: _Operator, peer_name: str, inputs: list[Tensor], leaves: list[Tensor]
) -> Iterator[Case]:
    """The forward case, then the backward one."""
    yield Case(partial(ours, *inputs), partial(peer, *inputs), peer_name, size_of(inputs))
    for leaf in leaves:
        leaf.requires_grad_()
    outputs = [_first(operator(*inputs)) for operator in (ours, peer)]
    grad = torch.randn_like(outputs[0])
    jobs = [partial(torch.autograd.grad, o, leaves, grad, retain_graph=True) for o in outputs]
    yield Case(jobs[0], jobs[1], peer_name, grad.nbytes)


def _multiplied_out(coords: Tensor, size: Sequence[int], depth: Tensor, context: Tensor) -> Tensor:
    return reference.voxel_pool(coords, workloads.product(depth, context), size)


def _operators(bench: _Bench) -> Iterator[tuple[str, Iterator[Case]]]:
    scene = sensors.load(None)
    for name in ("occupancy", "scattered", "registration", "sparsebev"):
        inputs = bench.batched(*workloads.grid_sample(name))
        ours, peer = (partial(f, align_corners=True) for f in (voxops.grid_sample3d, F.grid_sample))
        yield f"grid_sample3d {name}", _both_ways(ours, peer, "ATen", inputs, inputs)
    for name in ("even", "overlapping", "global"):
        volume, size = workloads.adaptive_max_pool(name)
        inputs = bench.batched(volume)
        ours, peer = (partial(m.adaptive_max_pool3d, output_size=size) for m in (voxops, F))
        yield f"adaptive_max_pool3d {name}", _both_ways(ours, peer, "ATen", inputs, inputs)
    coords, features, size = workloads.voxel_pool(scene)
    inputs = bench.batched(coords, features)
    ours, peer = (partial(m.voxel_pool, grid_size=size) for m in (voxops, reference))
    yield "voxel_pool bevdepth", _both_ways(ours, peer, "reference", inputs, inputs[1:])
    depth, context, coords, size = workloads.lift_splat(scene)
    *inputs, coords = bench.batched(depth, context, coords)
    ours = partial(voxops.lift_splat, plan=voxops.splat_plan(coords, size))
    peer = partial(_multiplied_out, coords, size)
    yield "lift_splat bevdepth", _both_ways(ours, peer, "multiply, add", inputs, inputs)
    for name in ("pointrcnn", "sweeps"):
        points, features, boxes, slots = workloads.roipoint_pool(name, scene)
        inputs = bench.batched(points, features, boxes)
        ours, peer = (partial(m.roipoint_pool3d, num_samples=slots) for m in (voxops, reference))
        yield f"roipoint_pool3d {name}", _both_ways(ours, peer, "reference", inputs, inputs[:2])
    for name, make in (
        ("group_points", workloads.grouping),
        ("interpolate_points", workloads.interpolation),
    ):
        inputs = bench.batched(*make(scene))
        ours, peer = (getattr(module, name) for module in (voxops, reference))
        yield name, _both_ways(ours, peer, "reference", inputs, inputs[:1])


def _searches(bench: _Bench) -> Iterator[tuple[str, Case]]:
    """The operators whose results are indices or overlaps. Those with no batch get one scan."""
    scene = sensors.load(None)
    points, centers = bench.batched(*workloads.sampled_cloud(scene))
    calls = [
        ("furthest_point_sample", (points, centers.shape[1])),
        ("knn", (centers, points, 3)),
        ("ball_query", (points, centers, 0.5, 32)),
        *(
            (name, bench.batched(*workloads.boxes(name, scene)))
            for name in ("points_in_boxes", "points_in_boxes_mask")
        ),
        *((name, workloads.boxes(name, scene)) for name in ("box_iou_bev", "nms_bev")),
        ("voxelize", workloads.voxelize("pillars", scene)),
    ]
    for name, arguments in calls:
        placed = [a.to(bench.device) if isinstance(a, Tensor) else a for a in arguments]
        ours, peer = (partial(getattr(module, name), *placed) for module in (voxops, reference))
        yield (
            name,
            Case(ours, peer, "reference", size_of(a for a in placed if isinstance(a, Tensor))),
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    bench = _Bench(parser.parse_args().device)
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    print(f"Copy bandwidth: {bench.bandwidth / 1e9:.0f} GB/s. Shares count whole tensors.")
    print(f"{'case':<52}{'ours ms':>9}{'peer ms':>10}{'ratio':>8}{'of copy':>9}  peer")
    for name, cases in _operators(bench):
        bench.report(name, next(cases))
        backward = next(cases)
        bench.report(f"{name} backward", backward)
        if name.startswith("grid_sample3d"):
            bench.report(f"{name} backward, deterministic", backward, deterministic=True)
    for name, case in _searches(bench):
        bench.report(name, case)
    return int(bench.failed)


if __name__ == "__main__":
    raise SystemExit(main())
