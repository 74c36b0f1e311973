"""Takes a scan through four operators, beside stock PyTorch."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

import voxops
from voxops import _core, reference

from . import picture
from .files import BadFileError, Labels, read_labels, read_scan
from .region import GRID_SIZE, Region
from .street import proposals, street
from .timing import median_seconds

_CHANNELS = 16
_SAMPLES = 512
_FAR = 100.0  # metres
_FORWARD, _YAW = 2.0, 0.1  # the ego-motion, in metres and radians


def run_demo(
    scan_path: Path | None,
    boxes_path: Path | None,
    picture_path: Path,
    columns: int | None,
    dtype: str | None,
) -> None:
    if picture_path.suffix.lower() != ".png":
        raise BadFileError(picture_path, "the picture's name must end in .png")
    if not picture_path.parent.is_dir():
        raise BadFileError(picture_path, "the picture's folder does not exist")
    xyz, labels = _near_origin(*_load(scan_path, boxes_path, columns, dtype))
    region = Region.around(xyz, labels.boxes)
    coords, grid = region.voxels(xyz)[None], region.ego_motion(_FORWARD, _YAW)
    features = _features(xyz, region)[None].requires_grad_()
    rois = (xyz[None], features, labels.boxes[None], _SAMPLES)

    threads = torch.get_num_threads()
    print(f"voxops {voxops.__version__}, {_core.active_isa()} kernels, {threads} threads\n")
    print(f"{'step':<42}{'voxops':>10}{'PyTorch':>12}{'faster':>9}{'largest difference':>20}")
    volume, stock_volume = _step(
        "pool into a volume   voxel_pool",
        partial(voxops.voxel_pool, coords, features, GRID_SIZE, keep_z=True),
        partial(reference.voxel_pool, coords, features, GRID_SIZE, keep_z=True),
    )
    moved, stock_moved = _step(
        "move by ego-motion   grid_sample3d",
        partial(voxops.grid_sample3d, volume, grid),
        partial(F.grid_sample, stock_volume, grid, align_corners=False),
    )
    bev_size = (1, GRID_SIZE[1] // 2, GRID_SIZE[0] // 2)
    bev, stock_bev = _step(
        "max-pool             adaptive_max_pool3d",
        partial(voxops.adaptive_max_pool3d, moved, bev_size),
        partial(F.adaptive_max_pool3d, stock_moved, bev_size),
    )
    pooled, stock_pooled = _step(
        "pool each box        roipoint_pool3d",
        lambda: voxops.roipoint_pool3d(*rois, origin=labels.origin)[0],
        lambda: reference.roipoint_pool3d(*rois, origin=labels.origin)[0],
    )
    _step(
        "backpropagate        all four",
        partial(_gradient, bev.sum() + pooled.sum(), features),
        partial(_gradient, stock_bev.sum() + stock_pooled.sum(), features),
    )

    inside = _report_counts(xyz, labels)
    caption = f"The volume after moving {_FORWARD:g} m and turning {_YAW:g} rad, max-pooled"
    panels = [
        picture.scan_panel(
            region, xyz, labels.boxes, pooled.detach()[0, inside > 0, :, :3].flatten(0, 1)
        ),
        picture.volume_panel(bev.detach()[0, 0, 0], caption),
    ]
    picture.save(panels, picture_path)
    print(f"Saved {picture_path}")


def _load(
    scan_path: Path | None, boxes_path: Path | None, columns: int | None, dtype: str | None
) -> tuple[Tensor, Labels]:
    if scan_path is None:
        scan, boxes = street()
    else:
        scan = read_scan(scan_path, columns, dtype)
        boxes = proposals(scan, 16)
    labels = Labels(boxes, "bottom") if boxes_path is None else read_labels(boxes_path)
    kind = "random boxes" if scan_path and not boxes_path else "boxes"
    name = scan_path or "A generated street"
    print(f"{name}: {len(scan):,} points, {len(labels.boxes)} {kind} (z is their {labels.origin})")
    return scan, labels


def _near_origin(scan: Tensor, labels: Labels) -> tuple[Tensor, Labels]:
    """Positions and boxes in float32, recentred, as float32 is too coarse for map coordinates."""
    middle = scan[:, :3].median(0).values.round()
    if middle.norm() > _FAR:
        print(f"Measured from its middle, ({', '.join(f'{v:.0f}' for v in middle)})")
    else:
        middle.zero_()
    boxes = labels.boxes - F.pad(middle, (0, 4))
    return (scan[:, :3] - middle).float(), replace(labels, boxes=boxes.float())


def _features(xyz: Tensor, region: Region) -> Tensor:
    """Stands in for a point encoder. The first channel is 1, so that pooling it counts points."""
    weights = torch.randn(3, _CHANNELS - 1, generator=torch.Generator().manual_seed(0))
    position = region.fractions(xyz).clamp(0, 1)
    return F.pad((position @ weights).sigmoid(), (1, 0), value=1.0)


def _gradient(loss: Tensor, features: Tensor) -> Tensor:
    return torch.autograd.grad(loss, features, retain_graph=True)[0]


def _step(
    name: str, ours: Callable[[], Tensor], stock: Callable[[], Tensor]
) -> tuple[Tensor, Tensor]:
    results = ours(), stock()
    error = (results[0] - results[1]).detach().abs()
    difference = error.max().item() if error.numel() else 0.0
    fast, slow = median_seconds([ours, stock], rounds=3, budget=1)
    print(
        f"{name:<42}{fast * 1e3:7.2f} ms{slow * 1e3:9.2f} ms{slow / fast:8.1f}x{difference:20.1e}",
        flush=True,
    )
    # Both go on from the same values: a last-bit difference would pick another maximum in a tie.
    results[1].detach().copy_(results[0].detach())
    return results


def _report_counts(xyz: Tensor, labels: Labels) -> Tensor:
    """Prints and returns how many points each box holds, however many that is."""
    cloud, no_features = xyz[None], xyz[None, :, :0]
    counts = torch.tensor(
        [
            voxops.roipoint_pool3d(
                cloud, no_features, box[None, None], len(xyz), origin=labels.origin
            )[1].item()
            for box in labels.boxes
        ]
    )
    shown = ", ".join(map(str, counts[:12].tolist())) + (", ..." if len(counts) > 12 else "")
    print(f"\nPoints in each box: {shown or 'there are no boxes'}")
    if labels.published_counts is not None:
        same = sum(a == b for a, b in zip(counts.tolist(), labels.published_counts, strict=True))
        print(f"{same} of {len(counts)} equal the published counts")
    return counts
