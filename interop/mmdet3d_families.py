"""Has a stock config of each MMDetection3D family that takes a point cloud predict and train.

    python -m voxops run --device cpu mmdet3d_families.py DATA [--checkout FOLDER] [MODEL ...]

With a checkout, the models are those of its BEVFusion project. The weights are random. The last
line printed is JSON: for each model, the seconds of each stage that ran, and any error.
"""

import argparse
import json
import sys
import time
import traceback
from pathlib import Path

import mmdet3d
import mmdet3d_scenes as scenes
import numpy as np
import torch
from mmdet3d.apis.inference import convert_SyncBN
from mmdet3d.registry import MODELS
from mmdet3d.structures import Det3DDataSample, PointData
from mmengine.config import Config
from mmengine.registry import init_default_scope

CONFIGS = Path(mmdet3d.__file__).parent / ".mim" / "configs"

# One config from each folder, its scene, and how many columns its points have.
FAMILIES = {
    "3DSSD": ("3dssd_4xb4_kitti-3d-car", scenes.kitti, 4),
    "CenterPoint": ("centerpoint_voxel01_second_secfpn_8xb4-cyclic-20e_nus-3d", scenes.nuscenes, 5),
    "Cylinder3D": ("cylinder3d_4xb4-3x_semantickitti", scenes.kitti, 4),
    "DGCNN": ("dgcnn_4xb32-cosine-100e_s3dis-seg_test-area5", scenes.corner, 6),
    "Dynamic voxelization": ("pointpillars_dv_secfpn_8xb6-160e_kitti-3d-car", scenes.kitti, 4),
    "FCAF3D": ("fcaf3d_2xb8_scannet-3d-18class", scenes.room, 6),
    "FreeAnchor": (
        "pointpillars_hv_fpn_head-free-anchor_sbn-all_8xb4-2x_nus-3d",
        scenes.nuscenes,
        4,
    ),
    "Group-Free-3D": ("groupfree3d_head-L6-O256_4xb8_scannet-seg", scenes.room, 3),
    "H3DNet": ("h3dnet_8xb3_scannet-seg", scenes.room, 4),
    "ImVoteNet": ("imvotenet_stage2_8xb16_sunrgbd-3d", scenes.room, 4),
    "MinkUNet": ("minkunet34_w32_spconv_8xb2-laser-polar-mix-3x_semantickitti", scenes.kitti, 4),
    "MVX-Net": ("mvxnet_fpn_dv_second_secfpn_8xb2-80e_kitti-3d-3class", scenes.kitti, 4),
    "PAConv": ("paconv_ssg_8xb8-cosine-150e_s3dis-seg", scenes.corner, 6),
    "Part-A2": ("parta2_hv_secfpn_8xb2-cyclic-80e_kitti-3d-car", scenes.kitti, 4),
    "PointNet++": ("pointnet2_ssg_2xb16-cosine-50e_s3dis-seg", scenes.corner, 6),
    "PointPillars": ("pointpillars_hv_secfpn_8xb6-160e_kitti-3d-car", scenes.kitti, 4),
    "PointRCNN": ("point-rcnn_8xb2_kitti-3d-3class", scenes.kitti, 4),
    "PV-RCNN": ("pv_rcnn_8xb2-80e_kitti-3d-3class", scenes.kitti, 4),
    "RegNet": ("pointpillars_hv_regnet-400mf_fpn_sbn-all_8xb4-2x_nus-3d", scenes.nuscenes, 4),
    "SA-SSD": ("sassd_8xb6-80e_kitti-3d-3class", scenes.kitti, 4),
    "SECOND": ("second_hv_secfpn_8xb6-80e_kitti-3d-car", scenes.kitti, 4),
    "SPVCNN": ("spvcnn_w16_8xb2-amp-15e_semantickitti", scenes.kitti, 4),
    "SSN": ("ssn_hv_secfpn_sbn-all_16xb2-2x_nus-3d", scenes.nuscenes, 4),
    "VoteNet": ("votenet_8xb16_sunrgbd-3d", scenes.room, 4),
}
BEVFUSION = "bevfusion_{}_voxel0075_second_secfpn_8xb4-cyclic-20e_nus-3d"
PROJECTS = {
    "BEVFusion, LiDAR": (BEVFUSION.format("lidar"), scenes.nuscenes, 5),
    "BEVFusion, LiDAR and cameras": (BEVFUSION.format("lidar-cam"), scenes.nuscenes, 5),
}
CAMERAS = {
    "BEVFusion, LiDAR and cameras": scenes.six_cameras,
    "ImVoteNet": scenes.one_camera,
    "MVX-Net": scenes.one_camera,
}


def batch_of(name, scene, data, labelled):
    """New each time, as models change their inputs in place."""
    images, facts = CAMERAS[name](data) if name in CAMERAS else (None, {})
    labels = scene.labels() if labelled else {"gt_pts_seg": PointData()}
    sample = Det3DDataSample(metainfo=facts | scene.facts(), **labels)
    points = scene.training_points if labelled else scene.points
    inputs = {"points": [points.clone()]} | ({} if images is None else {"img": [images]})
    return {"inputs": inputs, "data_samples": [sample]}


def predict(model, batch):
    count = len(batch["inputs"]["points"][0])
    model.eval()
    with torch.no_grad():
        (found,) = model.test_step(batch)
    if "pred_pts_seg" in found:
        assert len(found.pred_pts_seg.pts_semantic_mask) == count
    else:
        assert found.pred_instances_3d.bboxes_3d.tensor.isfinite().all()


def train(model, batch):
    model.train()
    loss, _ = model.parse_losses(model(**model.data_preprocessor(batch, True), mode="loss"))
    loss.backward()
    grads = [weight.grad for weight in model.parameters() if weight.requires_grad]
    assert loss.isfinite(), f"the loss is {loss}"
    assert all(grad is None or grad.isfinite().all() for grad in grads), "a gradient is not finite"
    reached = sum(grad is not None and bool(grad.any()) for grad in grads)
    assert reached > len(grads) / 2, f"only {reached} of {len(grads)} tensors have a gradient"


def stages(name, path, make_scene, columns, data):
    """Yields the seconds of a prediction, and then of a training step."""
    config = Config.fromfile(path)
    convert_SyncBN(config.model)
    config.model.get("img_backbone", {}).pop("init_cfg", None)  # or it would download weights
    model, scene = MODELS.build(config.model), make_scene(config, columns, data)
    for stage in (predict, train):
        batch, start = batch_of(name, scene, data, stage is train), time.perf_counter()
        stage(model, batch)
        yield time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("models", nargs="*")
    parser.add_argument("--checkout", type=Path)
    arguments = parser.parse_intermixed_args()
    folder, models = CONFIGS, FAMILIES
    if arguments.checkout:
        sys.path.append(str(arguments.checkout))
        folder, models = arguments.checkout / "projects" / "BEVFusion", PROJECTS

    init_default_scope("mmdet3d")
    results = {}
    for name in arguments.models or models:
        torch.manual_seed(0)
        np.random.seed(0)
        stem, *scene = models[name]
        results[name] = result = {"seconds": [], "error": ""}
        try:
            for seconds in stages(name, next(folder.glob(f"*/{stem}.py")), *scene, arguments.data):
                result["seconds"].append(round(seconds, 2))
        except Exception as error:
            traceback.print_exc()
            result["error"] = f"{type(error).__name__}: {error}"
        print(f"{name:30}{result['seconds']} {result['error'][:160]}", flush=True)
    print(json.dumps(results))


if __name__ == "__main__":
    main()
