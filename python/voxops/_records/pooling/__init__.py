"""The records of `voxops.ops.pooling`."""
