"""OpenPCDet's stock models and tools, unedited, from a checkout in which nothing is compiled."""

import json
import math
import os
import re
import shutil
from pathlib import Path

import kitti_frame
import pytest
from model_table import record

HERE = Path(__file__).parent
LAUNCH = "-m", "voxops", "run", "--device", "cpu"
# As in docs/guide/openpcdet.md, beside the checkout's requirements.txt.
PACKAGES = ["av2", "kornia<0.7", "torch==2.10.0", "torchvision==0.25.0"]

NMS = {"nms_bev", "overlap_bev"}  # recall is counted by overlaps
SPARSE = {"voxelize", "sparse_plan", "sparse_conv", "sparse_conv backward"}
GROUPING = {"group_points", "scatter_reduce"}  # which is its backward entry
SAMPLING = {"furthest_point_sample", "ball_query", "points_in_boxes"}
UPSAMPLING = {"knn", "interpolate_points"}
# By model: its config, and the operators that it must reach.
MODELS = {
    "SECOND": ("kitti_models/second", {*SPARSE, *NMS}),
    "PV-RCNN": ("kitti_models/pv_rcnn", {*SPARSE, *NMS, *SAMPLING, *GROUPING}),
    "Voxel R-CNN": ("kitti_models/voxel_rcnn_car", {*SPARSE, *NMS, *GROUPING, "voxel_query"}),
    "PointPillars": ("kitti_models/pointpillar", {*NMS, "voxelize"}),
    "PointRCNN": (
        "kitti_models/pointrcnn",
        {*NMS, *SAMPLING, *UPSAMPLING, "group_points", "boxes with points pooled"},
    ),
    "Part-A2": (
        "kitti_models/PartA2",
        {*SPARSE, *NMS, "points_in_boxes", "points_in_boxes_mask", "scatter_reduce"},
    ),
    "PV-RCNN++": (
        "kitti_models/pv_rcnn_plusplus_reproduced_by_community",
        {*SPARSE, *NMS, *SAMPLING, *UPSAMPLING, "scatter_reduce"},
    ),
    "CenterPoint": ("nuscenes_models/cbgs_voxel01_res3d_centerpoint", {*SPARSE, *NMS}),
    "VoxelNeXt": ("nuscenes_models/cbgs_voxel0075_voxelnext", {*SPARSE, *NMS}),
}


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A copy, as the tools write beside themselves. It has nothing that setup.py builds."""
    if not (source := os.environ.get("VOXOPS_OPENPCDET")):
        pytest.skip("no OpenPCDet: set VOXOPS_OPENPCDET to a checkout of it")
    copy = tmp_path_factory.mktemp("OpenPCDet")
    built = shutil.ignore_patterns("*.so", "version.py", "__pycache__")
    for folder in ("pcdet", "tools"):
        shutil.copytree(Path(source, folder), copy / folder, ignore=built)
    shutil.copy(Path(source, "requirements.txt"), copy)
    return copy


@pytest.fixture(scope="module")
def pcdet(checkout, real_data, request):
    """Builds nothing until it is sure not to skip."""
    environment, wheel = map(request.getfixturevalue, ("shared_environment", "wheel"))
    environment.install(wheel, "-r", checkout / "requirements.txt", *PACKAGES)
    return environment


def arguments_of(model, real_data):
    return HERE / "openpcdet_model.py", f"cfgs/{MODELS[model][0]}.yaml", real_data


def assert_ran(report):
    assert report["boxes"] > 0
    assert 0 < report["loss"] < math.inf
    assert report["share with gradients"] > 0.8


@pytest.mark.parametrize("model", MODELS)
def test_each_call_gives_what_the_reference_does(pcdet, checkout, real_data, model):
    script = HERE / "checked_calls.py", *arguments_of(model, real_data)
    printed = pcdet.run(*LAUNCH, *script, cwd=checkout / "tools")
    print(printed)
    report, compared = map(json.loads, printed.splitlines()[-2:])
    assert_ran(report)
    assert set(compared) >= MODELS[model][1]


@pytest.mark.parametrize("model", MODELS)
def test_each_model_is_timed_for_the_table(pcdet, checkout, real_data, model, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    result = pcdet.attempt(*LAUNCH, *arguments_of(model, real_data), cwd=checkout / "tools")
    if result.returncode != 0:
        error = result.stderr.strip().rpartition("\n")[2]
        record("OpenPCDet", model, predicts=False, trains=False, missing=error)
        pytest.fail(result.stderr)
    report = json.loads(result.stdout.splitlines()[-1])
    assert_ran(report)
    record("OpenPCDet", model, predicts=True, trains=True, seconds=report["seconds"])


def test_the_tools_prepare_train_and_evaluate(pcdet, checkout, real_data, monkeypatch):
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")  # this test writes the checkpoint
    kitti_frame.write(checkout / "data" / "kitti", real_data)
    prepare = "create_kitti_infos", "tools/cfgs/dataset_configs/kitti_dataset.yaml"
    printed = pcdet.run(*LAUNCH, "-m", "pcdet.datasets.kitti.kitti_dataset", *prepare, cwd=checkout)
    assert "Database Car: 6" in printed

    def log_of(tool, *arguments):
        config = "cfgs/kitti_models/voxel_rcnn_car.yaml"  # the frame has no other class to paste
        common = "--cfg_file", config, "--batch_size=1", "--workers=1"
        result = pcdet.attempt(*LAUNCH, tool, *common, *arguments, cwd=checkout / "tools")
        assert result.returncode == 0, result.stderr
        return result.stderr

    trained = log_of("train.py", "--epochs=3")  # its schedule needs three steps
    assert 0 < float(re.search(r"Loss: (\S+)", trained)[1]) < math.inf
    assert "Epoch 3 has been evaluated" in trained
    (checkpoint,) = checkout.glob("output/**/checkpoint_epoch_3.pth")
    tested = log_of(
        "test.py", "--ckpt", checkpoint, "--set", "MODEL.POST_PROCESSING.SCORE_THRESH", "0.0"
    )
    assert re.search(r"Done \(loaded (\d+)/\1\)", tested)
    assert float(re.search(r"predicted number of objects\(1 samples\): (\S+)", tested)[1]) > 0
    assert re.search(r"Car AP_R40@0.70, 0.70, 0.70:\n(.* AP:.*\n){2}3d   AP:", tested)
