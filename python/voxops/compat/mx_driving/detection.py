from .._common.aliases import missing_attribute
from .._common.boxes import nms3d
from .._common.voxel_reductions import roiaware_pool3d
from ._boxes import box_iou_rotated, boxes_iou_bev, boxes_overlap_bev, nms3d_normal

__all__ = [
    "box_iou_rotated",
    "boxes_iou_bev",
    "boxes_overlap_bev",
    "nms3d",
    "nms3d_normal",
    "npu_boxes_overlap_bev",
    "npu_nms3d",
    "npu_nms3d_normal",
    "roiaware_pool3d",
]

__getattr__ = missing_attribute("mx_driving.detection")

npu_boxes_overlap_bev = boxes_overlap_bev
npu_nms3d = nms3d
npu_nms3d_normal = nms3d_normal
