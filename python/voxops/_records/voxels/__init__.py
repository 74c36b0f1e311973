"""The records of `voxops.ops.voxels`."""
