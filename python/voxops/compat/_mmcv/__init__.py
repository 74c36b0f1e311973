"""mmcv's 3D operators, with its argument orders, defaults, types and layouts."""
