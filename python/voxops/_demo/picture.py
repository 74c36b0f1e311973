"""The bird's-eye picture. x points right and y up."""

import io
from pathlib import Path

import torch
from PIL import Image, ImageDraw, ImageFont, ImageOps
from torch import Tensor

from .files import BadFileError
from .region import Region

_SIDE = 900
_BACKGROUND, _POINT, _POOLED, _BOX, _TEXT = "#0e1420", "#7f9cc4", "#ffb638", "#49e08c", "#f0f3f8"


def scan_panel(region: Region, xyz: Tensor, boxes: Tensor, pooled_xyz: Tensor) -> Image.Image:
    image = Image.new("RGB", (_SIDE, _SIDE), _BACKGROUND)
    draw = ImageDraw.Draw(image)
    draw.point(_pixels(region, xyz), _POINT)
    draw.point(_pixels(region, pooled_xyz), _POOLED)
    # Around the outline from the middle of the front, then in to the centre to show the heading.
    path = torch.tensor([[1, 0], [1, 1], [-1, 1], [-1, -1], [1, -1], [1, 0], [0, 0]]) / 2
    for box in boxes:
        cos, sin = box[6].cos(), box[6].sin()
        rotated = (path * box[3:5]) @ torch.tensor([[cos, sin], [-sin, cos]])
        draw.line(_pixels(region, rotated + box[:2]), _BOX)
    return _captioned(
        image, f"The scan, its boxes and their pooled points ({2 * region.half[0]:.0f} m across)"
    )


def volume_panel(counts: Tensor, caption: str) -> Image.Image:
    """Draws a (Y, X) map of point counts."""
    level = counts.clamp(min=0).log1p().sqrt()
    grey = Image.fromarray((255 * level / level.max().clamp(min=1e-6)).flip(0).byte().numpy())
    image = ImageOps.colorize(grey, _BACKGROUND, _TEXT, mid="#3f74c4")
    return _captioned(image.resize((_SIDE, _SIDE), Image.Resampling.NEAREST), caption)


def save(panels: list[Image.Image], path: Path) -> None:
    gap = 4
    picture = Image.new("RGB", (len(panels) * (_SIDE + gap) - gap, _SIDE), _POINT)
    for index, panel in enumerate(panels):
        picture.paste(panel, (index * (_SIDE + gap), 0))
    encoded = io.BytesIO()
    picture.save(encoded, "PNG")
    try:
        path.write_bytes(encoded.getvalue())
    except OSError as error:
        raise BadFileError(path, f"cannot be written: {str(error.strerror).lower()}") from None


def _pixels(region: Region, positions: Tensor) -> list[float]:
    x, y = region.fractions(positions[:, :2]).clamp(-10, 10).unbind(1)
    return (torch.stack([x, 1 - y], 1) * _SIDE).flatten().tolist()


def _captioned(image: Image.Image, caption: str) -> Image.Image:
    ImageDraw.Draw(image).text((14, 10), caption, _TEXT, ImageFont.load_default(20))
    return image
