from .._common.aliases import missing_attribute
from .._common.boxes import nms3d
from .._common.voxel_reductions import roiaware_pool3d
from ._align import border_align, roi_align_rotated
from ._boxes import (
    box_iou_rotated,
    boxes_iou_bev,
    boxes_overlap_bev,
    nms3d_normal,
    npu_rotated_iou,
    npu_rotated_overlaps,
)
from ._pixel_group import pixel_group
from ._quadrilaterals import box_iou_quadri

__all__ = [
    "border_align",
    "box_iou_quadri",
    "box_iou_rotated",
    "boxes_iou_bev",
    "boxes_overlap_bev",
    "nms3d",
    "nms3d_normal",
    "npu_boxes_overlap_bev",
    "npu_nms3d",
    "npu_nms3d_normal",
    "npu_rotated_iou",
    "npu_rotated_overlaps",
    "pixel_group",
    "roi_align_rotated",
    "roiaware_pool3d",
]

__getattr__ = missing_attribute("mx_driving.detection")

npu_boxes_overlap_bev = boxes_overlap_bev
npu_nms3d = nms3d
npu_nms3d_normal = nms3d_normal
