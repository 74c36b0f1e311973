"""From camera calibration to a bird's-eye view: trains a few steps through `voxops.lift_splat`.

Each pixel learns a depth distribution and some features, so that the view shows the scene's boxes.
In a real model a network predicts the two from the images.
"""

import argparse
import json
import math
from pathlib import Path

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn

import voxops

# BEVDepth-R50: 1600 x 900 images are scaled, cropped to 704 x 256, and reduced to 44 x 16.
SCALE, CROPPED_TOP, IMAGE, FEATURE_MAP = 0.44, 140, (256, 704), (16, 44)
DEPTHS = torch.arange(2.0, 58.0, 0.5)
CORNER, VOXEL = torch.tensor([-51.2, -51.2, -5.0]), torch.tensor([0.8, 0.8, 8.0])
GRID = (128, 128, 1)
CHANNELS = 16


def voxel_coordinates(intrinsics: Tensor, lidar_to_camera: Tensor, truncate: bool) -> Tensor:
    """(cams, 3, 3) and (cams, 4, 4) to each frustum point's voxel, (1, cams, D, H, W, 3)."""
    depth, v, u = torch.meshgrid(
        DEPTHS,
        (torch.linspace(0, IMAGE[0] - 1, FEATURE_MAP[0]) + CROPPED_TOP) / SCALE,
        torch.linspace(0, IMAGE[1] - 1, FEATURE_MAP[1]) / SCALE,
        indexing="ij",
    )
    to_lidar = lidar_to_camera.inverse()
    unproject = to_lidar[:, :3, :3] @ intrinsics.inverse()
    shift = to_lidar[:, None, None, None, :3, 3]
    xyz = torch.einsum("nij,dhwj->ndhwi", unproject, torch.stack([u * depth, v * depth, depth], -1))
    voxels = (xyz + shift - CORNER) / VOXEL
    # BEVDepth truncates toward zero rather than flooring, so points up to a voxel below the grid
    # land in its first one: here, everything down to 8 m under it. Its checkpoints depend on that.
    return (voxels if truncate else voxels.floor()).int()[None]


def made_up_rig() -> tuple[Tensor, Tensor]:
    """Six cameras that look outward."""
    poses = []
    for camera in range(6):
        cos, sin = math.cos(camera * math.pi / 3), math.sin(camera * math.pi / 3)
        poses.append([[sin, -cos, 0, 0], [0, 0, -1, -0.3], [cos, sin, 0, -0.5], [0, 0, 0, 1]])
    intrinsics = torch.tensor([[1260.0, 0, 800], [0, 1260, 450], [0, 0, 1]])
    return intrinsics.expand(6, 3, 3), torch.tensor(poses)


def made_up_boxes() -> Tensor:
    return torch.rand(30, 7) * torch.tensor([80, 80, 0, 2, 1, 0, 6]) + torch.tensor(
        [-40, -40, 0, 4, 2, 1.5, 0]
    )


def read_scene(path: Path) -> tuple[Tensor, Tensor, Tensor]:
    scene = json.loads(path.read_bytes())
    cameras = scene["cameras"].values()
    intrinsics, poses = (
        torch.tensor([camera[key] for camera in cameras]).float().view(len(cameras), side, side)
        for key, side in (("intrinsics", 3), ("lidar_to_camera", 4))
    )
    boxes = torch.tensor(scene["boxes"]).float() if scene.get("boxes") else made_up_boxes()
    return intrinsics, poses, boxes.view(len(boxes), 7)


def footprints(boxes: Tensor) -> Tensor:
    """(Y, X): 1 in the cells that a box covers."""
    x, y = (CORNER[axis] + (torch.arange(GRID[axis]) + 0.5) * VOXEL[axis] for axis in (0, 1))
    dx, dy = x[None, :, None] - boxes[:, 0], y[:, None, None] - boxes[:, 1]
    cos, sin = boxes[:, 6].cos(), boxes[:, 6].sin()
    along, across = (dx * cos + dy * sin).abs(), (dy * cos - dx * sin).abs()
    reach = (boxes[:, 3:5] + VOXEL[0]) / 2
    return ((along < reach[:, 0]) & (across < reach[:, 1])).any(-1).float()


def train(coords: Tensor, target: Tensor, steps: int) -> Tensor:
    """Returns the view, (Y, X), between 0 and 1."""
    plan = voxops.splat_plan(coords, GRID)  # anew at each step, if the rig is augmented
    depth_logits = nn.Parameter(torch.zeros(coords.shape[:-1]))
    context = nn.Parameter(0.1 * torch.randn(*coords.shape[:2], CHANNELS, *FEATURE_MAP))
    head = nn.Conv2d(CHANNELS, 1, 1)
    optimizer = torch.optim.Adam([depth_logits, context, *head.parameters()], lr=0.2)

    def view() -> Tensor:
        logits: Tensor = head(voxops.lift_splat(depth_logits.softmax(2), context, plan))
        return logits[0, 0]

    for step in range(steps):
        loss = F.binary_cross_entropy_with_logits(view(), target)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 10 == 0 or step == steps - 1:
            print(f"step {step:3}  loss {loss.item():.4f}")
    return view().detach().sigmoid()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "scene",
        nargs="?",
        type=Path,
        help='JSON with "cameras", each with "intrinsics" and "lidar_to_camera", and perhaps '
        '"boxes" (default: a made-up rig)',
    )
    parser.add_argument("--steps", type=int, default=60, help="default: %(default)s")
    parser.add_argument("--truncate", action="store_true", help="pick voxels as BEVDepth does")
    parser.add_argument("--picture", type=Path, default="bev.png", help="default: %(default)s")
    arguments = parser.parse_args()

    torch.manual_seed(0)
    try:
        scene = (
            read_scene(arguments.scene) if arguments.scene else (*made_up_rig(), made_up_boxes())
        )
        coords = voxel_coordinates(scene[0], scene[1], arguments.truncate)
    except KeyError as error:
        parser.error(f"{arguments.scene} has no {error}")
    except (OSError, ValueError, TypeError, AttributeError, RuntimeError) as error:
        parser.error(f"cannot use {arguments.scene}: {error}")
    target = footprints(scene[2])
    view = train(coords, target, arguments.steps)

    panels = torch.cat([target, torch.full((GRID[1], 1), 0.5), view], 1).flip(0)  # y points up
    picture = Image.fromarray((255 * panels).byte().numpy())
    try:
        picture.resize((5 * picture.width, 5 * picture.height), 0).save(arguments.picture, "PNG")
    except OSError as error:
        parser.error(f"cannot save the picture: {error}")
    print(f"Saved {arguments.picture}: the boxes, and beside them the learnt view")


if __name__ == "__main__":
    main()
