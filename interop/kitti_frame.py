"""Lays out one labelled scan as a raw KITTI folder, for a framework's own tools to prepare.

The scan is every split's only frame. The camera is made up: it is at the LiDAR, looks along x, and
its image is blank.
"""

import itertools
import json
import math
from pathlib import Path

import numpy as np
from PIL import Image

FRAME = "000000"
WIDTH, HEIGHT, FOCAL = 1600, 900, 720
PROJECTION = np.array([[FOCAL, 0, WIDTH / 2, 0], [0, FOCAL, HEIGHT / 2, 0], [0, 0, 1, 0]])
TO_CAMERA = np.array([[0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0]])
# Real frames have such rows. This one marks a corner of the sky.
DONT_CARE = "DontCare -1 -1 -10 0 0 50 50 -1 -1 -1 -1000 -1000 -1000 -10"


def write(folder, data):
    """From `kitti.bin` and `kitti.json` in the folder `data`."""
    points = np.fromfile(Path(data, "kitti.bin"), np.float32).reshape(-1, 4)
    write_scan(folder, points, json.loads(Path(data, "kitti.json").read_text())["boxes"])


def write_scan(folder, points, cars):
    """(N, 4) points, and bottom-origin boxes that lie wholly ahead of the camera."""
    matrices = {f"P{camera}": PROJECTION for camera in range(4)}
    matrices |= {"R0_rect": np.eye(3), "Tr_velo_to_cam": TO_CAMERA, "Tr_imu_to_velo": np.eye(3, 4)}
    calibration = [f"{name}: {_words(matrix.flat)}" for name, matrix in matrices.items()]
    labels = [*map(_label, cars), DONT_CARE]

    def file(*parts):
        path = Path(folder, *parts)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    for split in ("train", "val", "trainval", "test"):
        file("ImageSets", f"{split}.txt").write_text(f"{FRAME}\n")
    for half in ("training", "testing"):
        np.asarray(points, np.float32).tofile(file(half, "velodyne", f"{FRAME}.bin"))
        file(half, "calib", f"{FRAME}.txt").write_text("\n".join(calibration) + "\n")
        Image.new("RGB", (WIDTH, HEIGHT)).save(file(half, "image_2", f"{FRAME}.png"))
    file("training", "label_2", f"{FRAME}.txt").write_text("\n".join(labels) + "\n")


def _label(car):
    """Neither truncated nor occluded, so its height in the image alone sets its difficulty."""
    *bottom, length, width, height, yaw = map(float, car)
    cos, sin = math.cos(yaw), math.sin(yaw)
    offsets = np.array([*itertools.product((-0.5, 0.5), (-0.5, 0.5), (0, 1))])
    corners = offsets * [length, width, height] @ [[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]
    seen = (corners + bottom) @ (PROJECTION[:, :3] @ TO_CAMERA[:, :3]).T
    if (seen[:, 2] <= 0).any():
        raise ValueError(f"the car at {bottom} is not wholly ahead of the camera")
    pixels = (seen[:, :2] / seen[:, 2:]).clip(0, [WIDTH - 1, HEIGHT - 1])
    x, y, z = TO_CAMERA[:, :3] @ bottom
    rotation = math.remainder(-yaw - math.pi / 2, math.tau)
    alpha = math.remainder(rotation - math.atan2(x, z), math.tau)
    values = alpha, *pixels.min(0), *pixels.max(0), height, width, length, x, y, z, rotation
    return f"Car 0 0 {_words(values)}"


def _words(values):
    return " ".join(f"{value:.4f}" for value in values)
