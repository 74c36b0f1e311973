"""The records of `voxops.ops.sampling`."""
