"""Scores and draws a detector's boxes, with Shapely rather than voxops."""

import math
import pickle

import numpy as np
import shapely
from kitti_frame import TO_CAMERA
from PIL import Image, ImageDraw, ImageFont
from shapely import affinity

BACKGROUND, POINT, LABEL, FOUND = "#0e1420", "#7f9cc4", "#8a5a14", "#49e08c"


def read(path, min_score):
    """The first frame's bottom-origin LiDAR boxes and scores, from results in KITTI's form."""
    frame = pickle.loads(path.read_bytes())[0]
    bottoms = frame["location"] @ TO_CAMERA[:, :3]
    sizes, yaws = frame["dimensions"][:, [0, 2, 1]], -frame["rotation_y"] - math.pi / 2
    sure = frame["score"] >= min_score
    return np.column_stack([bottoms, sizes, yaws])[sure], frame["score"][sure]


def footprint(box):
    x, y, _, length, width, _, yaw = box
    upright = shapely.box(x - length / 2, y - width / 2, x + length / 2, y + width / 2)
    return affinity.rotate(upright, yaw, use_radians=True)


def iou3d(a, b):
    height = max(0, min(a[2] + a[5], b[2] + b[5]) - max(a[2], b[2]))
    shared = footprint(a).intersection(footprint(b)).area * height
    return shared / (math.prod(a[3:6]) + math.prod(b[3:6]) - shared)


def draw(path, points, labels, found, scores):
    """From above, with x to the right: 34 m by 20 m."""
    scale = 20

    def pixels(xy):
        return ((np.asarray(xy) * [1, -1] + [0, 10]) * scale).flatten().tolist()

    image = Image.new("RGB", (34 * scale, 20 * scale), BACKGROUND)
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(15)
    for box in labels:
        pen.polygon(pixels(footprint(box).exterior.coords), LABEL)
    pen.point(pixels(points[:, :2]), POINT)
    for box, score in zip(found, scores, strict=True):
        outline = footprint(box)
        pen.line(pixels(outline.exterior.coords), FOUND, 2)
        pen.text(pixels([box[0], outline.bounds[3] + 0.2]), f"{score:.2f}", FOUND, font, "md")
    for row, (text, colour) in enumerate([("Labelled", "#d99a35"), ("Found", FOUND)]):
        pen.text((10, 352 + 19 * row), text, colour, font)
    image.quantize(32, dither=Image.Dither.NONE).save(path, optimize=True)
