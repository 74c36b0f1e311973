"""A config for MMDetection3D: its SECOND, cut down to learn one frame by heart on a CPU.

The voxels and the sparse encoder are the stock ones. The range is cropped, the 2D layers are fewer
and narrower, and nothing is augmented. It belongs beside the folder `configs`.
"""

_base_ = "configs/second/second_hv_secfpn_8xb6-80e_kitti-3d-car.py"

steps = 150
limits = [0, -12.8, -3, 38.4, 12.8, 1]
# At the stock momentum of 0.01, the running statistics would not settle in so few steps.
norm = {"eps": 1e-3, "momentum": 0.1}

model = {
    # The stock limit for training, 16,000 voxels, would hide a part of the frame until the test.
    "data_preprocessor": {"voxel_layer": {"point_cloud_range": limits, "max_voxels": 40_000}},
    "middle_encoder": {"sparse_shape": [41, 512, 768], "norm_cfg": {"type": "BN1d", **norm}},
    "backbone": {
        "layer_nums": [1, 1],
        "out_channels": [32, 64],
        "norm_cfg": {"type": "BN", **norm},
    },
    "neck": {"in_channels": [32, 64], "out_channels": [32, 32], "norm_cfg": {"type": "BN", **norm}},
    "bbox_head": {
        "in_channels": 64,
        "feat_channels": 64,
        "anchor_generator": {"ranges": [[*limits[:2], -1.78, *limits[3:5], -1.78]]},
    },
    # The stock assigner ignores anchors between 0.45 and 0.6. With one frame, nothing would ever
    # train them, and one could outscore the right box.
    "train_cfg": {"assigner": {"neg_iou_thr": 0.6}},
}

pipeline = [
    {"type": "LoadPointsFromFile", "coord_type": "LIDAR", "load_dim": 4, "use_dim": 4},
    {"type": "LoadAnnotations3D"},
    {"type": "Pack3DDetInputs", "keys": ["points", "gt_bboxes_3d", "gt_labels_3d"]},
]
train_dataloader = {
    "batch_size": 1,
    "num_workers": 1,
    "dataset": {"times": steps, "dataset": {"pipeline": pipeline}},
}
train_cfg = {"max_epochs": 1}
val_cfg = val_dataloader = val_evaluator = None
param_scheduler = [{"type": "OneCycleLR", "eta_max": 0.01, "total_steps": steps, "by_epoch": False}]
default_hooks = {"logger": {"interval": 25}, "checkpoint": {"interval": 1}}
randomness = {"seed": 0}
