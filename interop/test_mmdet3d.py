"""MMDetection3D's stock detectors, unedited, on an mmcv that has no compiled part."""

import json
import math
import os
import re
import shutil
from pathlib import Path

import detections
import kitti_frame
import model_table
import numpy as np
import pytest
import torch

from voxops._demo.street import street

HERE = Path(__file__).parent
EXAMPLE = HERE.parent / "examples" / "mmdet3d_detect.py"
PICTURE = HERE.parent / "docs" / "images" / "learned.png"
LAUNCHER = "-m", "voxops", "run"
# As in docs/guide/mmcv.md.
PACKAGES = ["mmcv-lite==2.1.0", "mmdet==3.3.0", "mmdet3d==1.4.0", "nuscenes-devkit>=1.2"]

POINTNET = {"furthest_point_sample", "ball_query", "group_points", "group_points backward"}
UPSAMPLING = {"knn", "interpolate_points", "interpolate_points backward"}
NMS = {"nms_bev", "boxes suppressed"}
ROI_POOLING = {"roipoint_pool3d", "boxes with points pooled"}
SPARSE = {"sparse_plan", "sparse_conv", "sparse_conv backward"}
ROI_AWARE = {"roiaware_pool3d", "roiaware_pool3d backward", "cells with points pooled"}
SECOND_STAGE = {*SPARSE, *NMS, "voxelize", "points_in_boxes", "overlap_bev"}
REACHED = {
    "pointrcnn": {*POINTNET, *UPSAMPLING, *NMS, *ROI_POOLING, "points_in_boxes", "overlap_bev"},
    "votenet": {*POINTNET, *UPSAMPLING, "points_in_boxes_mask"},  # its NMS is its own Python
    "3dssd": {*POINTNET, *NMS, "sample_by_distances", "points_in_boxes_mask"},
    "pointpillars": {*NMS, "voxelize"},
    "second": {*SPARSE, *NMS, "voxelize"},
    "second-dynamic": {*SPARSE, *NMS, "voxel_coords", "unique_voxels", "scatter_reduce"},
    "centerpoint": {*SPARSE, *NMS, "voxelize"},
    "pvrcnn": {*SECOND_STAGE, *POINTNET},
    "parta2": {*SECOND_STAGE, *ROI_AWARE, "sparse_max_pool", "scatter_reduce"},
}
# Each family that does not predict or train: what its error says, and what it lacks.
LACKING = {
    "FCAF3D": ("MinkowskiEngine", "MinkowskiEngine"),
    "H3DNet": (
        "inplace operation",
        "Its own head adds in place to a ReLU's result, which autograd refuses",
    ),
    "ImVoteNet": ("roi_align", "mmcv's `RoIAlign`"),
    "SPVCNN": ("Torchsparse", "TorchSparse"),
}


@pytest.fixture(scope="module")
def mmdet3d(shared_environment, wheel):
    shared_environment.install(wheel, *PACKAGES)
    shared_environment.install("numpy>=2")
    print(shared_environment.run("-m", "voxops", "info"))
    return shared_environment


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    """A scan of a floor, two walls and some furniture, and the furniture's boxes, as files."""
    furniture = {
        "bed": [-1.2, 3.6, 0, 2.1, 1.6, 0.6, 0.2],
        "table": [1.2, 2.4, 0, 1.3, 0.8, 0.75, -0.5],
        "chair": [0.9, 1.4, 0, 0.5, 0.5, 0.85, 1.1],
        "sofa": [1.3, 4.3, 0, 1.9, 0.9, 0.8, 0],
    }
    shell = [[0, 2.5, 0, 5, 5, 0, 0], [0, 5, 0, 5, 0, 2.5, 0], [-2.5, 2.5, 0, 0, 5, 2.5, 0]]
    random, parts = np.random.default_rng(0), []
    for *bottom, dx, dy, dz, yaw in (*furniture.values(), *shell):
        directions = random.normal(size=(4000, 3))
        on_faces = directions / np.abs(directions).max(1, keepdims=True)
        x, y, z = (0.49 * on_faces * [dx, dy, dz] + [0, 0, dz / 2]).T
        cos, sin = math.cos(yaw), math.sin(yaw)
        parts.append(np.stack([x * cos - y * sin, x * sin + y * cos, z], 1) + bottom)
    folder = tmp_path_factory.mktemp("room")
    np.save(folder / "room.npy", np.concatenate(parts))
    truth = {"boxes": [*furniture.values()], "labels": [*furniture]}
    (folder / "room.json").write_text(json.dumps(truth))
    return folder / "room.npy", folder / "room.json"


def labelled_scan(folder, model):
    if model == "centerpoint":
        return folder / "nuscenes.pcd.bin", folder / "nuscenes.json"
    return folder / "kitti.bin", folder / "kitti.json"


@pytest.mark.parametrize("model", REACHED)
def test_each_model_predicts_and_trains_on_what_the_reference_gives(mmdet3d, model, request):
    if model == "votenet":
        scan, truth = request.getfixturevalue("room")
    else:
        scan, truth = labelled_scan(request.getfixturevalue("real_data"), model)
    arguments = model, scan, "--train", truth, "--repeats=0"
    report = mmdet3d.run(HERE / "checked_calls.py", EXAMPLE, *arguments)
    print(report)
    assert set(json.loads(report.splitlines()[-1])) == REACHED[model]
    assert int(re.search(r"Found (\d+) boxes", report)[1]) > 0
    loss, moved, tensors = map(
        float, re.search(r"loss (\S+) moved (\d+) of (\d+)", report).groups()
    )
    assert 0 < loss < math.inf
    assert moved > 0.9 * tensors


@pytest.mark.parametrize(
    "model", ["pointrcnn", "second", "second-dynamic", "centerpoint", "pvrcnn", "parta2"]
)
def test_the_share_of_time_in_voxops_is_reported(mmdet3d, real_data, model):
    report = mmdet3d.run(EXAMPLE, model, labelled_scan(real_data, model)[0])
    print(report)
    assert 0 < float(re.search(r"(\S+)% of it in voxops", report)[1]) < 100


def run_families(mmdet3d, monkeypatch, *arguments):
    """Enters them in the table of models, and returns the errors."""
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    report = mmdet3d.run(*LAUNCHER, "--device", "cpu", HERE / "mmdet3d_families.py", *arguments)
    print(report)
    results = json.loads(report.splitlines()[-1])
    for name, result in results.items():
        prediction, step = [*result["seconds"], None, None][:2]
        expected, lack = LACKING.get(name, ("", ""))
        model_table.record(
            "MMDetection3D",
            name,
            predicts=prediction is not None,
            trains=None if prediction is None else step is not None,
            seconds=(prediction, step),
            missing=lack if lack and expected in result["error"] else result["error"].split(":")[0],
        )
    return {name: result["error"] for name, result in results.items() if result["error"]}


def test_which_families_predict_and_train(mmdet3d, real_data, monkeypatch):
    errors = run_families(mmdet3d, monkeypatch, real_data)
    assert set(errors) == set(LACKING)
    assert all(expected in errors[name] for name, (expected, _) in LACKING.items())


def test_the_bevfusion_project_predicts_and_trains(mmdet3d, real_data, monkeypatch):
    if not (checkout := os.environ.get("VOXOPS_MMDET3D")):
        pytest.skip("BEVFusion is not in the wheel: set VOXOPS_MMDET3D to a checkout of 1.4")
    checkout = Path(checkout).resolve(strict=True)
    assert run_families(mmdet3d, monkeypatch, real_data, "--checkout", checkout) == {}


def workspace(mmdet3d, folder, points, cars):
    """A folder with the wheel's `tools` and `configs`, and with one frame prepared by them."""
    (stock,) = mmdet3d.folder.glob("lib/*/site-packages/mmdet3d/.mim")
    for name in ("tools", "configs"):
        (folder / name).symlink_to(stock / name)
    shutil.copy(HERE / "small_second.py", folder)
    kitti = folder / "data" / "kitti"
    kitti_frame.write_scan(kitti, points, cars)
    # KITTI's AP samples 41 recalls, and each needs a car of its own.
    (kitti / "ImageSets" / "val.txt").write_text(f"{kitti_frame.FRAME}\n" * -(-41 // len(cars)))
    options = "--root-path", kitti, "--out-dir", kitti, "--extra-tag", "kitti"
    mmdet3d.run(*LAUNCHER, "-m", "tools.create_data", "kitti", *options, cwd=folder)
    return folder, points, cars


@pytest.fixture(scope="module")
def real_frame(mmdet3d, real_data, tmp_path_factory):
    points = np.fromfile(real_data / "kitti.bin", np.float32).reshape(-1, 4)
    cars = json.loads((real_data / "kitti.json").read_text())["boxes"]
    return workspace(mmdet3d, tmp_path_factory.mktemp("real"), points, cars)


@pytest.fixture(scope="module")
def generated_frame(mmdet3d, tmp_path_factory):
    points, cars = street(steps=384, sweep=1.7)
    folder = tmp_path_factory.mktemp("generated")
    return workspace(mmdet3d, folder, points.numpy(), cars[cars[:, 0] > 4].tolist())


@pytest.mark.parametrize("frame", ["real_frame", "generated_frame"])
def test_second_learns_a_frames_cars(mmdet3d, frame, request, monkeypatch):
    folder, points, cars = request.getfixturevalue(frame)
    log = mmdet3d.run(*LAUNCHER, "tools/train.py", "small_second.py", "--work-dir=.", cwd=folder)
    print(*re.findall(r"Epoch\(train\).*", log), sep="\n")

    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")  # this test wrote the checkpoint
    options = "--cfg-options", "test_evaluator.pklfile_prefix=found"
    arguments = "tools/test.py", "small_second.py", "epoch_1.pth", *options
    log = mmdet3d.run(*LAUNCHER, *arguments, cwd=folder)
    precision = float(re.search(r"Car_3D_AP40_moderate_strict: (\S+)", log)[1])  # at an IoU of 0.7
    found, scores = detections.read(folder / "found" / "pred_instances_3d.pkl", min_score=0.5)
    best = [max((detections.iou3d(car, box) for box in found), default=0) for car in cars]
    print(f"AP {precision}, {len(found)} boxes, and each car's IoU {np.round(best, 3)}")
    assert precision == 100
    assert len(found) == len(cars)
    assert min(best) > 0.7
    if frame == "generated_frame":  # the real one's terms keep it out of the project
        detections.draw(PICTURE, points, cars, found, scores)


def test_the_stock_second_trains_with_spawned_workers(mmdet3d, real_frame, generated_frame):
    """With all its augmentation. Pasting, which uses `np.long`, needs cars from another frame."""
    others = generated_frame[0] / "data" / "kitti"
    pasting = "train_dataloader.dataset.dataset.pipeline.2.db_sampler"
    options = [
        f"{pasting}.data_root={others}",
        f"{pasting}.info_path={others / 'kitti_dbinfos_train.pkl'}",
        "env_cfg.mp_cfg.mp_start_method=spawn",
        "train_dataloader.num_workers=1",
        "train_cfg.max_epochs=1",
        "default_hooks.logger.interval=1",
    ]
    config = "configs/second/second_hv_secfpn_8xb6-80e_kitti-3d-car.py"
    arguments = "tools/train.py", config, "--cfg-options", *options
    log = mmdet3d.run(*LAUNCHER, *arguments, cwd=real_frame[0])
    assert 0 < float(re.search(r"Epoch\(train\).* loss: (\S+)", log)[1]) < math.inf
    assert re.search(r"Epoch\(val\).*Car_3D_AP40_moderate_strict", log)


def test_mmcvs_focal_loss_is_the_one_that_mmdet_has_for_the_cpu(mmdet3d):
    code = """
import torch
from mmdet.models.losses.focal_loss import FocalLoss, sigmoid_focal_loss
torch.manual_seed(0)
logits, target = torch.randn(99, 3).mul(4).requires_grad_(), torch.randint(4, (99,))
losses = sigmoid_focal_loss(logits, target), FocalLoss()(logits.double(), target).float()
torch.testing.assert_close(*[(loss, torch.autograd.grad(99 * loss, logits)) for loss in losses])
print("equal")
"""
    (script := mmdet3d.folder / "focal.py").write_text(code)
    assert mmdet3d.run(*LAUNCHER, script) == "equal\n"


@pytest.fixture(scope="module")
def real_spconv(mmdet3d):
    """A folder that holds it. In the environment itself, it would displace the stand-in."""
    mmdet3d.install("--target", mmdet3d.folder / "real", "spconv==2.3.8")
    return mmdet3d.folder / "real"


def test_each_sparse_layer_and_gradient_is_spconvs(mmdet3d, real_spconv):
    assert "5 networks agree" in mmdet3d.run(HERE / "real_spconv.py", real_spconv, "layers")


def test_the_voxel_generators_are_spconvs(mmdet3d, real_spconv, real_data):
    arguments = real_spconv, "voxels", real_data / "kitti.bin"
    assert "2 grids agree" in mmdet3d.run(HERE / "real_spconv.py", *arguments)


def test_backbones_give_spconvs_results_from_either_checkpoint(
    mmdet3d, real_spconv, real_data, tmp_path
):
    def run(layers, name, *checkpoint):
        mmdet3d.run(HERE / "sparse_backbones.py", layers, real_data, tmp_path / name, *checkpoint)
        return torch.load(tmp_path / name)["results"]

    results = {"mmcv's layers": run("mmcv", "old")}
    expected = run(real_spconv, "new", tmp_path / "old")  # which MMDetection3D converts
    for layers, name in [("stand-in", "old"), ("stand-in", "new"), ("mmcv", "new")]:
        results[f"{layers}, {name} layout"] = run(layers, "other", tmp_path / name)
    assert len(expected) == 4
    for case, actual in results.items():
        errors = {key: float((actual[key] - y).norm() / y.norm()) for key, y in expected.items()}
        print(case, errors)
        assert all(error < 1e-5 for error in errors.values())


def test_a_users_config_and_checkpoint_are_used(mmdet3d, room, tmp_path):
    config, checkpoint = tmp_path / "mine.py", tmp_path / "mine.pth"
    sure_of_sofas = f"""
import runpy, torch
example = runpy.run_path({str(EXAMPLE)!r})
example["init_default_scope"]("mmdet3d")
config = example["read_config"]("votenet")
config.dump({str(config)!r})
weights = example["build_model"](config, None).state_dict()
weights["bbox_head.conv_pred.conv_cls.bias"][[1, 4]] = 50  # objectness, and the third class
torch.save({{"state_dict": weights}}, {str(checkpoint)!r})
"""
    mmdet3d.run("-c", sure_of_sofas)
    report = mmdet3d.run(EXAMPLE, config, room[0], "--checkpoint", checkpoint, "--repeats=0")
    assert report.splitlines()[1].split()[:2] == ["sofa", "1.000"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("yolo scan.bin", "yolo is neither a file nor one of pointrcnn, votenet"),
        ("3dssd cut.bin", "cut.bin is truncated, or does not have this config's 4 float32"),
        ("3dssd far.bin", "far.bin has no point between"),
        ("3dssd scan.bin --checkpoint scan.bin", "scan.bin is .*not a checkpoint"),
        ("3dssd scan.bin --checkpoint other.pth", "other.pth does not fit this config"),
        ("3dssd scan.bin --train dogs.json", r"one of \['Car'\] for each box"),
    ],
)
def test_bad_input_is_explained(mmdet3d, arguments, message, tmp_path):
    for name, values in {"scan": [0.5] * 8, "cut": [0.5] * 7, "far": [1e3] * 8}.items():
        np.array(values, np.float32).tofile(tmp_path / f"{name}.bin")
    (tmp_path / "dogs.json").write_text(json.dumps({"boxes": [[1] * 7], "labels": ["Dog"]}))
    torch.save({"weight": torch.ones(1)}, tmp_path / "other.pth")
    result = mmdet3d.attempt(EXAMPLE, *arguments.split(), cwd=tmp_path)
    assert result.returncode == 2
    assert re.search(message, result.stderr.splitlines()[-1])


def test_install_reaches_the_names_that_mmdet3d_has_bound(mmdet3d):
    code = """
import torch, voxops
with voxops.compat.install():
    from mmdet3d.structures import LiDARInstance3DBoxes
    from mmcv.ops import RoIAlign
boxes, points = LiDARInstance3DBoxes([[0.0, 0, 0, 2, 2, 2, 0]]), torch.eye(3) * 1.5
try:
    boxes.overlaps(boxes, boxes)
except NotImplementedError as error:
    print(error)
voxops.compat.install()
print(boxes.points_in_boxes_part(points).tolist(), boxes.overlaps(boxes, boxes).tolist())
try:
    RoIAlign(1)(torch.ones(1, 1, 2, 2), torch.zeros(1, 5))
except NotImplementedError as error:
    print(error)
"""
    removed, answers, lacking = mmdet3d.run("-c", code).splitlines()
    assert "box_iou_rotated needs a compiled mmcv" in removed
    assert answers == "[-1, -1, 0] [[1.0]]"
    assert "roi_align_forward is not provided by voxops" in lacking


def test_the_iou_loss_moves_a_box_onto_its_target(mmdet3d):
    code = """
import torch, voxops
voxops.compat.install()
from mmdet3d.models.losses import RotatedIoU3DLoss
target = torch.tensor([[0.0, 0, 0, 4, 2, 1.5, 0.3]])
box = torch.tensor([[1.0, 0.5, 0.3, 3, 1.5, 1, -0.2]], requires_grad=True)
optimizer = torch.optim.Adam([box], 0.02)
for step in range(200):
    optimizer.zero_grad()
    (loss := RotatedIoU3DLoss()(box, target)).backward()
    optimizer.step()
    print(loss.item())
"""
    losses = [float(line) for line in mmdet3d.run("-c", code).splitlines()]
    assert losses[0] > 0.6
    assert losses[-1] < 0.05
