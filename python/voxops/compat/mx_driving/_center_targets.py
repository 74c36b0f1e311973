"""CenterPoint's training targets, for all boxes at once."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from ..._checks import Check
from ..._widening import widened
from .._common.casts import as_int, as_number
from ._blocks import blocks


@torch.no_grad()
def npu_gaussian(
    boxes: Tensor,
    out_size_factor: int,
    gaussian_overlap: float,
    min_radius: int,
    voxel_size_x: float,
    voxel_size_y: float,
    pc_range_x: float,
    pc_range_y: float,
    feature_map_size_x: int,
    feature_map_size_y: int,
    norm_bbox: bool = True,
    with_velocity: bool = True,
    flip_angle: bool = False,
    max_objs: int = 500,
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """Each box's cell as (x, y) and its radius, then `mask`, `ind` and `anno_box`.

    The last three have `max_objs` rows, which are zeros for a box that is flat or off the map.
    Columns after the seventh are passed on, whatever `with_velocity` says.
    """
    check = Check("npu_gaussian")
    check.tensors(boxes=boxes)
    check.floats(boxes=boxes)
    check.box_list("boxes", boxes, bev=False)
    max_objs = check.size("max_objs", as_int(max_objs))
    width = check.size("feature_map_size_x", as_int(feature_map_size_x))
    height = check.size("feature_map_size_y", as_int(feature_map_size_y))
    boxes, factor = widened(boxes[:max_objs]), as_number(out_size_factor)
    voxel = boxes.new_tensor([as_number(voxel_size_x), as_number(voxel_size_y)])
    corner = boxes.new_tensor([as_number(pc_range_x), as_number(pc_range_y)])

    centers, sides = (boxes[:, :2] - corner) / voxel / factor, boxes[:, 3:5] / voxel / factor
    cells = centers.trunc()
    kept = ((sides > 0) & (cells >= 0) & (cells < boxes.new_tensor([width, height]))).all(1)
    radii = (
        _radii(sides, as_number(gaussian_overlap)).nan_to_num(0).clamp(as_int(min_radius), 2**30)
    )

    sizes, yaw = boxes[:, 3:6].log() if norm_bbox else boxes[:, 3:6], boxes[:, 6:7]
    angle = (yaw.cos(), yaw.sin()) if flip_angle else (yaw.sin(), yaw.cos())
    rows = torch.cat([centers - cells, boxes[:, 2:3], sizes, *angle, boxes[:, 7:]], 1)
    x, y = cells.long().unbind(1)
    spare = max_objs - len(boxes)
    return (
        cells.int(),
        radii.int(),
        F.pad(kept.to(torch.uint8), (0, spare)),
        F.pad((y * width + x).where(kept, 0), (0, spare)),
        F.pad(rows.where(kept[:, None], 0), (0, 0, 0, spare)),
    )


def _radii(sides: Tensor, overlap: float) -> Tensor:
    """CornerNet's three radii as it published them, which models are trained with. The least."""
    total, area = sides.sum(1), sides.prod(1)
    shifted = (total + (total**2 - 4 * area * (1 - overlap) / (1 + overlap)).sqrt()) / 2
    shrunk = total + (total**2 - 4 * area * (1 - overlap)).sqrt()
    grown = ((overlap * total) ** 2 + 4 * overlap * (1 - overlap) * area).sqrt() - overlap * total
    return shifted.minimum(shrunk).minimum(grown)


@torch.no_grad()
def npu_draw_gaussian_to_heatmap(
    mask: Tensor,
    cur_class_id: Tensor,
    center_int: Tensor,
    radius: Tensor,
    feature_map_size_x: int,
    feature_map_size_y: int,
    num_classes: int,
) -> Tensor:
    """(classes, Y, X): the highest Gaussian at each cell. `center_int` is (2, N), x above y.

    Classes count from 1. A box is left out if its class is none of them, or its `mask` is 0.
    """
    check = Check("npu_draw_gaussian_to_heatmap")
    check.tensors(mask=mask, cur_class_id=cur_class_id, center_int=center_int, radius=radius)
    if center_int.ndim != 2 or len(center_int) != 2:
        check.bad_shape("center_int", center_int, "(2, N)")
    count = center_int.shape[1]
    for name, vector in (("mask", mask), ("cur_class_id", cur_class_id), ("radius", radius)):
        if vector.ndim != 1 or len(vector) < count:
            check.bad_shape(name, vector, "(N or more,)", N=count)
    width = check.size("feature_map_size_x", as_int(feature_map_size_x))
    height = check.size("feature_map_size_y", as_int(feature_map_size_y))
    classes = check.size("num_classes", as_int(num_classes))

    heatmap = mask.new_zeros(classes, height, width, dtype=torch.float32)
    boxes = torch.stack(
        [cur_class_id[:count].long() - 1, *center_int.long(), radius[:count].long()]
    )
    boxes = boxes[:, (mask[:count] != 0) & (boxes[0] >= 0) & (boxes[0] < classes) & (boxes[3] >= 0)]
    if boxes.numel() == 0:
        return heatmap
    side = 2 * int(boxes[3].max()) + 1
    across, down = (torch.arange(min(side, size), device=mask.device) for size in (width, height))
    for block in blocks(boxes.shape[1], len(across) * len(down)):
        label, x, y, reach = boxes[:, block, None, None]
        columns, rows = (x - reach).clamp(min=0) + across, (y - reach).clamp(min=0) + down[:, None]
        drawn = (columns <= (x + reach).clamp(max=width - 1)) & (
            rows <= (y + reach).clamp(max=height - 1)
        )
        sigma = (2 * reach + 1).float() / 6
        values = (-((columns - x) ** 2 + (rows - y) ** 2) / (2 * sigma**2)).exp()
        cells = (label * height + rows) * width + columns
        heatmap.view(-1).scatter_reduce_(0, cells[drawn], values[drawn], "amax")
    return heatmap


def npu_assign_target_of_single_head(
    boxes: Tensor,
    cur_class_id: Tensor,
    num_classes: int,
    out_size_factor: int,
    gaussian_overlap: float,
    min_radius: int,
    voxel_size: Sequence[float],
    pc_range: Sequence[float],
    feature_map_size: Sequence[int],
    norm_bbox: bool = True,
    with_velocity: bool = True,
    flip_angle: bool = False,
    max_objs: int = 500,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """`(heatmap, anno_box, ind, mask)`, of the two above. `feature_map_size` is (X, Y)."""
    width, height = feature_map_size[0], feature_map_size[1]
    grid = voxel_size[0], voxel_size[1], pc_range[0], pc_range[1], width, height
    options = norm_bbox, with_velocity, flip_angle, max_objs
    cells, radii, mask, ind, anno_box = npu_gaussian(
        boxes, out_size_factor, gaussian_overlap, min_radius, *grid, *options
    )
    heatmap = npu_draw_gaussian_to_heatmap(
        mask, cur_class_id, cells.T, radii, width, height, num_classes
    )
    return heatmap, anno_box, ind, mask
