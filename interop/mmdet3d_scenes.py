"""Labelled inputs for `mmdet3d_families.py`. Outdoor scans are real, and the rest is random."""

import json

import numpy as np
import torch
import torch.nn.functional as F
from mmdet3d.structures import Box3DMode, DepthInstance3DBoxes, LiDARInstance3DBoxes, PointData
from mmengine.structures import InstanceData


class Scene:
    """Every box is a car, or else of class 0, and so are its points. Others are of class `rest`."""

    def __init__(self, config, points, boxes, rest=1):
        if limits := config.get("point_cloud_range"):  # as its pipelines would
            low, high = torch.tensor(limits).view(2, 3)
            points = points[((points[:, :3] > low) & (points[:, :3] < high)).all(1)]
            boxes = boxes[boxes.in_range_3d(limits)]
        names = [name.lower() for name in config.get("class_names", [])]
        self.label = names.index("car") if "car" in names else 0
        self.points, self.boxes, self.rest = points.contiguous(), boxes, rest
        self.training_points = self.points

    def facts(self):
        indoors = isinstance(self.boxes, DepthInstance3DBoxes)
        mode = Box3DMode.DEPTH if indoors else Box3DMode.LIDAR
        return {"box_type_3d": type(self.boxes), "box_mode_3d": mode}

    def labels(self):
        box = type(self.boxes)(self.boxes.tensor[:, :7]).points_in_boxes_part(self.points[:, :3])
        masks = PointData(
            pts_semantic_mask=torch.where(box >= 0, self.label, self.rest),
            pts_instance_mask=box.long() + 1,
        )
        classes = torch.full((len(self.boxes),), self.label)
        instances = InstanceData(bboxes_3d=self.boxes.clone(), labels_3d=classes)
        return {"gt_instances_3d": instances, "gt_pts_seg": masks}


def kitti(config, columns, data):
    points = torch.from_numpy(np.fromfile(data / "kitti.bin", np.float32)).view(-1, 4)
    boxes = json.loads((data / "kitti.json").read_text())["boxes"]
    return Scene(config, points[:, :columns], LiDARInstance3DBoxes(boxes))


def nuscenes(config, columns, data):
    """One sweep, in which nothing moves."""
    points = torch.from_numpy(np.fromfile(data / "nuscenes.pcd.bin", np.float32)).view(-1, 5)
    boxes = F.pad(torch.tensor(json.loads((data / "nuscenes.json").read_text())["boxes"]), (0, 2))
    return Scene(config, points[:, :columns], LiDARInstance3DBoxes(boxes, 9, origin=(0.5,) * 3))


def room(config, columns, data):
    points = torch.rand(20000, columns)
    points[:, :3] *= torch.tensor([5, 5, 2.5])
    boxes = [[x, y, 0.2, 1.8, 1.4, 1.6, 0] for x in (1.2, 3.8) for y in (1.2, 3.8)]
    turned = "sunrgbd" in config.filename  # ScanNet's boxes have no yaw
    return Scene(config, points, DepthInstance3DBoxes(boxes, with_yaw=turned), rest=18)


def corner(config, columns, data):
    """Less than one of the blocks that a segmenter cuts a room into."""
    points = torch.rand(4096, columns)
    points[:, :3] *= torch.tensor([0.9, 0.9, 2.5])
    scene = Scene(config, points, DepthInstance3DBoxes([[0.4, 0.4, 0, 0.6, 0.6, 1, 0]]))
    # The model appends these normalised coordinates to predict, but the pipeline does to train.
    scene.training_points = torch.cat([points, points[:, :3] / points[:, :3].amax(0)], 1)
    return scene


def one_camera(data):
    """An image, and what a model needs to know of it."""
    camera = np.array([[320, -360, 0, 0], [96, 0, -360, 0], [1, 0, 0, 0], [0, 0, 0, 1]], "f")
    facts = {"img_shape": (192, 640), "ori_shape": (192, 640), "scale_factor": (1.0, 1.0)}
    facts |= {"lidar2img": camera, "depth2img": camera[:3, :3]}
    return torch.randint(256, (3, 192, 640), dtype=torch.uint8), facts


def six_cameras(data):
    """nuScenes' rig, with images scaled to 704 pixels across and cut to their lowest 256 rows."""
    cameras = json.loads((data / "nuscenes.json").read_text())["cameras"].values()
    to_camera = np.array([camera["lidar_to_camera"] for camera in cameras])
    to_image, cut = np.tile(np.eye(4), (2, 6, 1, 1))
    to_image[:, :3, :3] = [camera["intrinsics"] for camera in cameras]
    cut[:, :2] = [[0.44, 0, 0, 0], [0, 0.44, 0, -140]]
    facts = {"cam2img": to_image, "lidar2img": to_image @ to_camera, "img_aug_matrix": cut}
    return 255 * torch.rand(6, 3, 256, 704), facts | {"cam2lidar": np.linalg.inv(to_camera)}
