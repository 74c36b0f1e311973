"""The scans and the camera rig that the workloads are built on: real ones, or generated."""

import json
import math
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from voxops._demo.files import read_scan
from voxops._demo.street import street


@dataclass(frozen=True)
class Sensors:
    name: str
    front_scan: Tensor  # (N, 3): 64 beams, within a front camera's view
    full_scan: Tensor  # (N, 3): 32 beams, all round
    cameras: list[tuple[Tensor, Tensor]]  # intrinsics (3, 3) and lidar-to-camera (4, 4)


def load(folder: Path | None) -> Sensors:
    return _generated() if folder is None else _real(folder)


def _real(folder: Path) -> Sensors:
    scans = [read_scan(folder / name)[:, :3].float() for name in ("kitti.bin", "nuscenes.pcd.bin")]
    rig = json.loads((folder / "nuscenes.json").read_bytes())["cameras"].values()
    cameras = [(torch.tensor(c["intrinsics"]), torch.tensor(c["lidar_to_camera"])) for c in rig]
    return Sensors("real KITTI and nuScenes scans", scans[0], scans[1], cameras)


def _generated() -> Sensors:
    intrinsics = torch.tensor([[1260.0, 0, 800], [0, 1260, 450], [0, 0, 1]])
    cameras = []
    for camera in range(6):
        cos, sin = math.cos(camera * math.pi / 3), math.sin(camera * math.pi / 3)
        pose = [[sin, -cos, 0, 0], [0, 0, -1, -0.3], [cos, sin, 0, -0.5], [0, 0, 0, 1]]
        cameras.append((intrinsics, torch.tensor(pose)))
    front, full = street(64, 300, math.pi / 2)[0], street(32, 1160)[0]
    return Sensors("the generated street", front[:, :3], full[:, :3], cameras)
