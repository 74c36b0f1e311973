"""Reads scans and boxes."""

import io
import json
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError

import numpy as np
import torch
from torch import Tensor

from .layouts import MAX_COLUMNS
from .plausibility import implausibility


class BadFileError(Exception):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"{path}: {cause}")


@dataclass(frozen=True)
class Labels:
    boxes: Tensor  # (M, 7) float64
    origin: str
    published_counts: list[int] | None = None


def read_scan(path: Path, columns: int | None = None, dtype: str | None = None) -> Tensor:
    """(N, 3 or more) float64, less the points that are not finite.

    `columns` and `dtype` describe a raw file. Its name gives their defaults.
    """
    data, name = _read(path), path.name.lower()
    if name.endswith(".npy"):
        if columns is not None or dtype is not None:
            raise BadFileError(path, "states its own layout, so leave out --columns and --dtype")
        rows = _parse_npy(path, data)
    elif name.endswith(".bin"):
        usual = 5 if name.endswith(".pcd.bin") else 4
        rows = _parse_raw(path, data, columns or usual, dtype or "float32")
    else:
        raise BadFileError(
            path, "a scan's name must end in .bin (KITTI), .pcd.bin (nuScenes) or .npy"
        )
    rows = rows[rows[:, :3].isfinite().all(1)]
    if len(rows) == 0:
        raise BadFileError(path, "holds no point with finite x, y and z")
    return rows


def read_labels(path: Path) -> Labels:
    try:
        content = json.loads(_read(path))
    except ValueError as error:
        raise BadFileError(path, f"is not valid JSON ({error})") from None
    fields = content if isinstance(content, dict) else {"boxes": content}
    rows = fields.get("boxes")
    if not isinstance(rows, list):
        raise BadFileError(path, 'has no list of "boxes"')
    for number, row in enumerate(rows, 1):
        numbers = isinstance(row, list) and all(
            type(v) in (int, float) and abs(v) < 1e30 for v in row
        )
        if not numbers or len(row) != 7:
            expected = "7 finite numbers (x, y, z, dx, dy, dz, yaw)"
            raise BadFileError(path, f"box {number} must be {expected}, got {json.dumps(row):.100}")
        if min(row[3:6]) < 0:
            raise BadFileError(path, f"box {number} must have no negative size, got {row[3:6]}")
    origin = fields.get("box_origin", fields.get("origin", "bottom"))
    if origin not in ("bottom", "center"):
        raise BadFileError(
            path, f'"box_origin" must be "bottom" or "center", got {json.dumps(origin)}'
        )
    counts = fields.get("published_point_counts")
    if counts is not None:
        if not (isinstance(counts, list) and [*map(_is_count, counts)] == [True] * len(rows)):
            expected = f"list {len(rows)} whole numbers, one for each box"
            raise BadFileError(path, f'"published_point_counts" must {expected}')
        counts = [int(count) for count in counts]
    return Labels(torch.from_numpy(np.array(rows, np.float64)).view(-1, 7), origin, counts)


def _read(path: Path) -> bytes:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise BadFileError(path, str(error.strerror).lower()) from None
    if not data:
        raise BadFileError(path, "is empty")
    return data


def _is_count(value: object) -> bool:
    """JSON has one kind of number, so 1325.0 is 1325."""
    return type(value) is int or (type(value) is float and value.is_integer())


def _parse_raw(path: Path, data: bytes, columns: int, dtype: str) -> Tensor:
    layout, element = f"{columns} {dtype} values", np.dtype(dtype).newbyteorder("<")
    advice = "Give its layout with --columns and --dtype"
    if len(data) % (columns * element.itemsize):
        cause = f"{len(data)} bytes is not a whole number of points of {layout}"
        raise BadFileError(path, f"is truncated, or has another layout: {cause}. {advice}")
    with np.errstate(invalid="ignore"):  # misread bits can be signalling NaNs
        rows = np.frombuffer(data, element).reshape(-1, columns).astype(np.float64)
        reason = implausibility(rows)
    if reason is not None:
        cause = f"read as {layout} to a point, {reason}. {advice}, or save it as an .npy"
        raise BadFileError(path, f"is misnamed, or has another layout: {cause}")
    return torch.from_numpy(rows)


def _parse_npy(path: Path, data: bytes) -> Tensor:
    try:
        rows = np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
    except (ValueError, MemoryError, TokenError) as error:
        raise BadFileError(path, f"is truncated or not a plain .npy array ({error})") from None
    if rows.dtype.kind not in "fiu":
        raise BadFileError(path, f"must hold plain numbers, got {rows.dtype}")
    if rows.ndim != 2 or not 3 <= rows.shape[1] <= MAX_COLUMNS:
        expected = f"(N, 3 to {MAX_COLUMNS}), a row of x, y, z, ... for each point"
        raise BadFileError(path, f"must have shape {expected}, got {rows.shape}")
    return torch.from_numpy(rows.astype(np.float64))
