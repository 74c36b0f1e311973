"""Has a stock config of each MMDetection3D family that takes a point cloud predict, untrained.

    python mmdet3d_families.py DATA [FAMILY ...]

The last line printed is JSON: for each family, "" or the error that stopped it. Outdoor models get
a real scan, indoor ones random points, and those with a camera a random image too.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch

import voxops

voxops.compat.install()

import mmdet3d  # noqa: E402
from mmdet3d.apis.inference import convert_SyncBN  # noqa: E402
from mmdet3d.registry import MODELS  # noqa: E402
from mmdet3d.structures import Det3DDataSample, get_box_type  # noqa: E402
from mmengine.config import Config  # noqa: E402
from mmengine.registry import init_default_scope  # noqa: E402

CONFIGS = Path(mmdet3d.__file__).parent / ".mim" / "configs"

# By folder of configs: one of them, its scene, and how many columns its points have.
FAMILIES = {
    "3dssd": ("3dssd_4xb4_kitti-3d-car", "kitti", 4),
    "centerpoint": ("centerpoint_voxel01_second_secfpn_8xb4-cyclic-20e_nus-3d", "nuscenes", 5),
    "cylinder3d": ("cylinder3d_4xb4-3x_semantickitti", "kitti", 4),
    "dgcnn": ("dgcnn_4xb32-cosine-100e_s3dis-seg_test-area5", "corner", 6),
    "dynamic_voxelization": ("pointpillars_dv_secfpn_8xb6-160e_kitti-3d-car", "kitti", 4),
    "fcaf3d": ("fcaf3d_2xb8_scannet-3d-18class", "room", 6),
    "free_anchor": ("pointpillars_hv_fpn_head-free-anchor_sbn-all_8xb4-2x_nus-3d", "nuscenes", 4),
    "groupfree3d": ("groupfree3d_head-L6-O256_4xb8_scannet-seg", "room", 3),
    "h3dnet": ("h3dnet_8xb3_scannet-seg", "room", 4),
    "imvotenet": ("imvotenet_stage2_8xb16_sunrgbd-3d", "room", 4),
    "minkunet": ("minkunet34_w32_spconv_8xb2-laser-polar-mix-3x_semantickitti", "kitti", 4),
    "mvxnet": ("mvxnet_fpn_dv_second_secfpn_8xb2-80e_kitti-3d-3class", "kitti", 4),
    "paconv": ("paconv_ssg_8xb8-cosine-150e_s3dis-seg", "corner", 6),
    "parta2": ("parta2_hv_secfpn_8xb2-cyclic-80e_kitti-3d-car", "kitti", 4),
    "point_rcnn": ("point-rcnn_8xb2_kitti-3d-3class", "kitti", 4),
    "pointnet2": ("pointnet2_ssg_2xb16-cosine-50e_s3dis-seg", "corner", 6),
    "pointpillars": ("pointpillars_hv_secfpn_8xb6-160e_kitti-3d-car", "kitti", 4),
    "pv_rcnn": ("pv_rcnn_8xb2-80e_kitti-3d-3class", "kitti", 4),
    "regnet": ("pointpillars_hv_regnet-400mf_fpn_sbn-all_8xb4-2x_nus-3d", "nuscenes", 4),
    "sassd": ("sassd_8xb6-80e_kitti-3d-3class", "kitti", 4),
    "second": ("second_hv_secfpn_8xb6-80e_kitti-3d-car", "kitti", 4),
    "spvcnn": ("spvcnn_w16_8xb2-amp-15e_semantickitti", "kitti", 4),
    "ssn": ("ssn_hv_secfpn_sbn-all_16xb2-2x_nus-3d", "nuscenes", 4),
    "votenet": ("votenet_8xb16_sunrgbd-3d", "room", 4),
}
WITH_A_CAMERA = {"imvotenet", "mvxnet"}


def points_of(scene, columns, data):
    if scene in ("room", "corner"):
        points = torch.rand(20000 if scene == "room" else 3000, columns)
        points[:, :3] *= torch.tensor([5, 5, 2.5] if scene == "room" else [0.9, 0.9, 2.5])
        return points
    name, stored = ("kitti.bin", 4) if scene == "kitti" else ("nuscenes.pcd.bin", 5)
    return torch.from_numpy(np.fromfile(data / name, np.float32)).view(-1, stored)[:, :columns]


def predict(family, data):
    name, scene, columns = FAMILIES[family]
    config = Config.fromfile(CONFIGS / family / f"{name}.py")
    convert_SyncBN(config.model)
    model, points = MODELS.build(config.model), points_of(scene, columns, data)
    model.eval()  # ImVoteNet's returns None
    if scene == "kitti" and "point_cloud_range" in config:  # as its test pipeline would
        low, high = torch.tensor(config.point_cloud_range).view(2, 3)
        points = points[((points[:, :3] > low) & (points[:, :3] < high)).all(1)]
    box_type, box_mode = get_box_type("LiDAR" if scene in ("kitti", "nuscenes") else "Depth")
    inputs = {"points": [points.contiguous()]}
    facts = {"box_type_3d": box_type, "box_mode_3d": box_mode}
    if family in WITH_A_CAMERA:
        inputs["img"] = [torch.randint(256, (3, 192, 640), dtype=torch.uint8)]
        camera = np.array([[320, -360, 0, 0], [96, 0, -360, 0], [1, 0, 0, 0], [0, 0, 0, 1]], "f")
        facts |= {"img_shape": (192, 640), "ori_shape": (192, 640), "scale_factor": (1.0, 1.0)}
        facts |= {"lidar2img": camera, "depth2img": camera[:3, :3]}
    with torch.no_grad():
        (found,) = model.test_step(
            {"inputs": inputs, "data_samples": [Det3DDataSample(metainfo=facts)]}
        )
    if "pred_pts_seg" in found:
        assert len(found.pred_pts_seg.pts_semantic_mask) == len(points)
        return f"labels for {len(points)} points"
    assert found.pred_instances_3d.bboxes_3d.tensor.isfinite().all()
    return f"{len(found.pred_instances_3d)} boxes"


def main(data, *families):
    init_default_scope("mmdet3d")
    errors = {}
    for family in families or FAMILIES:
        torch.manual_seed(0)
        try:
            outcome, errors[family] = predict(family, Path(data)), ""
        except Exception as error:
            outcome = errors[family] = f"{type(error).__name__}: {error}"
        print(f"{family:21}{outcome[:160]}", flush=True)
    print(f"{list(errors.values()).count('')} of {len(errors)} predict")
    print(json.dumps(errors))


if __name__ == "__main__":
    main(*sys.argv[1:])
