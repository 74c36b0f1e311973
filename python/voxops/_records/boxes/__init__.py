"""The records of `voxops.ops.boxes`."""
