"""Runs an MMDetection3D detector on a scan, on the CPU and with no compiled mmcv.

    python mmdet3d_detect.py pointrcnn scan.bin [--checkpoint FILE] [--train boxes.json]

Prints what it finds, and the share of a prediction's time that is spent in voxops' operators.
docs/guide/mmcv.md says what to install. The models are unmodified.
"""

import argparse
import json
import pickle
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

import voxops

voxops.compat.install()  # first, because mmcv-lite cannot import its operators without this

import mmdet3d  # noqa: E402
from mmdet3d.apis.inference import convert_SyncBN, inference_detector  # noqa: E402
from mmdet3d.registry import DATASETS, MODELS  # noqa: E402
from mmdet3d.structures import Det3DDataSample, PointData, get_box_type  # noqa: E402
from mmengine.config import Config  # noqa: E402
from mmengine.dataset import pseudo_collate  # noqa: E402
from mmengine.optim import build_optim_wrapper  # noqa: E402
from mmengine.registry import init_default_scope  # noqa: E402
from mmengine.structures import InstanceData  # noqa: E402

STOCK_FOLDER = Path(mmdet3d.__file__).parent / ".mim" / "configs"
STOCK_CONFIGS = {
    "pointrcnn": "point_rcnn/point-rcnn_8xb2_kitti-3d-3class.py",
    "votenet": "votenet/votenet_8xb16_sunrgbd-3d.py",
    "3dssd": "3dssd/3dssd_4xb4_kitti-3d-car.py",
    "pointpillars": "pointpillars/pointpillars_hv_secfpn_8xb6-160e_kitti-3d-3class.py",
    "second": "second/second_hv_secfpn_8xb6-80e_kitti-3d-3class.py",
    "second-dynamic": "dynamic_voxelization/second_dv_secfpn_8xb2-cosine-80e_kitti-3d-3class.py",
    "centerpoint": "centerpoint/centerpoint_voxel0075_second_secfpn_8xb4-cyclic-20e_nus-3d.py",
    "pvrcnn": "pv_rcnn/pv_rcnn_8xb2-80e_kitti-3d-3class.py",
    "parta2": "parta2/parta2_hv_secfpn_8xb2-cyclic-80e_kitti-3d-3class.py",
}
ORIGINS = {"bottom": (0.5, 0.5, 0.0), "center": (0.5, 0.5, 0.5)}
BOXES_ALONE = {"points", "gt_bboxes_3d", "gt_labels_3d"}
BOXES_SHOWN = 10


class BadInputError(Exception):
    pass


def existing(path: Path) -> Path:
    if not path.is_file():
        raise BadInputError(f"{path} is not a file")
    return path


def read_config(name: str) -> Any:
    path = STOCK_FOLDER / STOCK_CONFIGS[name] if name in STOCK_CONFIGS else Path(name)
    if not path.is_file():
        raise BadInputError(f"{name} is neither a file nor one of {', '.join(STOCK_CONFIGS)}")
    try:
        config = Config.fromfile(path)
    except Exception as error:  # a config is a program
        raise BadInputError(f"{path} is not a config: {error}") from None
    pipeline = config.get("test_dataloader", {}).get("dataset", {}).get("pipeline")
    if "model" not in config or not pipeline or "load_dim" not in pipeline[0]:
        raise BadInputError(f"{path} needs a model, and a test pipeline that loads points first")
    return config


def class_names(config: Any) -> list[str]:
    dataset = config.test_dataloader.dataset
    names = dataset.get("metainfo", {}).get("classes")
    return list(names or DATASETS.get(dataset.type).METAINFO["classes"])


def read_scan(path: Path, config: Any) -> NDArray[np.float32]:
    """The columns that the config uses, less the points that are not finite."""
    loader = config.test_dataloader.dataset.pipeline[0]
    used = loader.get("use_dim", 3)
    used = list(range(used)) if isinstance(used, int) else used
    if existing(path).suffix == ".npy":
        try:
            rows = np.load(path).astype(np.float32)
        except (ValueError, EOFError):
            raise BadInputError(f"{path} is not an array of numbers") from None
        if rows.ndim != 2 or rows.shape[1] <= max(used):
            shape = f"(N, {max(used) + 1} or more)"
            raise BadInputError(f"{path} must have shape {shape}, got {rows.shape}")
    elif path.suffix == ".bin":
        misread = path.name.endswith(".pcd.bin") and loader.load_dim != 5  # nuScenes' own layout
        if misread or path.stat().st_size % (4 * loader.load_dim):
            layout = f"{loader.load_dim} float32 values to a point"
            raise BadInputError(f"{path} is truncated, or does not have this config's {layout}")
        rows = np.fromfile(path, np.float32).reshape(-1, loader.load_dim)
    else:
        raise BadInputError(f"{path} must be a .bin or a .npy file")
    points: NDArray[np.float32] = rows[np.isfinite(rows[:, used]).all(1)][:, used]
    low, high = np.reshape(config.get("point_cloud_range", [-np.inf] * 3 + [np.inf] * 3), (2, 3))
    if not ((points[:, :3] > low) & (points[:, :3] < high)).all(1).any():
        raise BadInputError(f"{path} has no point between {low.tolist()} and {high.tolist()}")
    return points


def read_truth(path: Path, config: Any) -> Any:
    """The boxes to train on, as MMDetection3D holds them."""
    needs = set(config.get("train_pipeline", [{}])[-1].get("keys", [])) - BOXES_ALONE
    if needs:
        raise BadInputError(f"--train gives only boxes, and this config needs {min(needs)} too")
    try:
        fields = json.loads(existing(path).read_text())
        boxes = torch.tensor(fields["boxes"], dtype=torch.float32)
    except (ValueError, TypeError, KeyError):
        raise BadInputError(f'{path} must be JSON with a list of "boxes"') from None
    if boxes.shape[1:] != (7,) or not boxes.isfinite().all() or (boxes[:, 3:6] <= 0).any():
        raise BadInputError(f"{path} must hold boxes (x, y, z, dx, dy, dz, yaw) of positive size")
    classes = class_names(config)
    labels = fields.get("labels", ["Car" if "Car" in classes else classes[0]] * len(boxes))
    if not isinstance(labels, list) or [x in classes for x in labels] != [True] * len(boxes):
        raise BadInputError(f'{path} must have as "labels" one of {classes} for each box')
    origin = ORIGINS.get(str(fields.get("box_origin", "bottom")))
    if origin is None:
        raise BadInputError(f'{path} must have "bottom" or "center" as its "box_origin"')
    dataset = config.test_dataloader.dataset
    if dataset.type == "NuScenesDataset":
        boxes = torch.nn.functional.pad(boxes, (0, 2))  # its models learn velocities too
    box_type, _ = get_box_type(dataset.box_type_3d)
    return InstanceData(
        bboxes_3d=box_type(boxes, box_dim=boxes.shape[1], origin=origin),
        labels_3d=torch.tensor([classes.index(label) for label in labels]),
    )


def build_model(config: Any, checkpoint: Path | None) -> Any:
    """As `mmdet3d.apis.init_model`, which drops the settings that training needs."""
    convert_SyncBN(config.model)
    model = MODELS.build(config.model)
    model.cfg = config
    if checkpoint is not None:
        load_weights(model, checkpoint)
    return model.eval()


def load_weights(model: Any, path: Path) -> None:
    try:
        saved = torch.load(existing(path), map_location="cpu")
    except pickle.UnpicklingError:
        raise BadInputError(
            f"{path} is not a checkpoint of plain tensors. If it is one that you trust to run "
            "code, set TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD=1"
        ) from None
    except Exception:  # whatever the unpickler makes of stray bytes
        raise BadInputError(f"{path} is truncated, or not a checkpoint") from None
    if not isinstance(saved, dict):
        raise BadInputError(f"{path} holds no state dict")
    try:
        missing = model.load_state_dict(saved.get("state_dict", saved), strict=False).missing_keys
    except RuntimeError as error:
        raise BadInputError(f"{path} does not fit this config: {error}") from None
    if missing:
        raise BadInputError(f"{path} does not fit this config: it lacks {missing[0]}")


def show(found: Any, classes: list[str]) -> None:
    print(f"Found {len(found)} boxes. The best, as (x, y, bottom z, dx, dy, dz, yaw):")
    for index in found.scores_3d.argsort(descending=True, stable=True)[:BOXES_SHOWN]:
        box = " ".join(f"{value:7.2f}" for value in found.bboxes_3d.tensor[index, :7])
        print(f"  {classes[found.labels_3d[index]]:12} {found.scores_3d[index]:.3f} {box}")


class Stopwatch(torch.overrides.TorchFunctionMode):
    """Adds up the seconds spent in each of `torch.ops.voxops`."""

    def __init__(self) -> None:
        self.seconds: defaultdict[str, float] = defaultdict(float)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        start = time.perf_counter()
        result = func(*args, **(kwargs or {}))
        if getattr(func, "namespace", None) == "voxops":
            self.seconds[func.name()] += time.perf_counter() - start
        return result


def time_predictions(model: Any, sample: dict[str, Any], repeats: int) -> None:
    """Of the model alone: reading and preparing the scan is left out."""
    stopwatch, start = Stopwatch(), time.perf_counter()
    with torch.no_grad(), stopwatch:
        for _ in range(repeats):
            model.test_step(pseudo_collate([sample]))
    whole, ours = time.perf_counter() - start, stopwatch.seconds
    share = sum(ours.values()) / whole
    print(f"A prediction takes {1e3 * whole / repeats:.0f} ms, {share:.1%} of it in voxops:")
    for name in sorted(ours, key=lambda name: -ours[name]):
        print(f"  {name:44} {1e3 * ours[name] / repeats:8.1f} ms")


def train_step(model: Any, sample: dict[str, Any], truth: Any) -> None:
    """On the scan as the test pipeline left it, so with no augmentation."""
    labelled = Det3DDataSample(
        metainfo=sample["data_samples"].metainfo, gt_instances_3d=truth, gt_pts_seg=PointData()
    )
    batch = pseudo_collate([{"inputs": sample["inputs"], "data_samples": labelled}])
    optimizer = build_optim_wrapper(model, model.cfg.optim_wrapper)
    before = [parameter.detach().clone() for parameter in model.parameters()]
    losses = model.train().train_step(batch, optimizer)
    moved = sum(
        bool((new != old).any() and new.isfinite().all())
        for new, old in zip(model.parameters(), before, strict=True)
    )
    print(f"A training step at loss {losses['loss']:.4f} moved {moved} of {len(before)} tensors")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("config", help=f"a config file, or one of {', '.join(STOCK_CONFIGS)}")
    parser.add_argument("scan", type=Path, help="a .bin laid out as the config says, or a .npy")
    parser.add_argument("--checkpoint", type=Path, help="without one, the weights are random")
    parser.add_argument(
        "--train",
        type=Path,
        metavar="JSON",
        help='takes a training step on its "boxes", each (x, y, z, dx, dy, dz, yaw). It may give '
        '"labels" (default: Car, or else the first class) and a "box_origin" (bottom or center)',
    )
    parser.add_argument("--repeats", type=int, default=3, help="how many predictions to time")
    arguments = parser.parse_args()

    torch.manual_seed(0)
    np.random.seed(0)  # the pipelines sample points with it
    try:
        config = read_config(arguments.config)
        init_default_scope(config.get("default_scope", "mmdet3d"))
        points = read_scan(arguments.scan, config)
        truth = read_truth(arguments.train, config) if arguments.train else None
        model = build_model(config, arguments.checkpoint)
    except BadInputError as error:
        parser.error(str(error))

    if arguments.checkpoint is None:
        print("The weights are random, so the boxes mean nothing.")
    result, sample = inference_detector(model, points)
    show(result.pred_instances_3d, class_names(config))
    if arguments.repeats > 0:
        time_predictions(model, sample, arguments.repeats)
    if truth is not None:
        train_step(model, sample, truth)


if __name__ == "__main__":
    main()
