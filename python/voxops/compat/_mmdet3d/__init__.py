"""What MMDetection3D compiles for itself, besides mmcv."""
