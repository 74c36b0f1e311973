"""The records of `voxops.ops.points`."""
