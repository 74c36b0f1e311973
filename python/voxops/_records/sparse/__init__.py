"""The records of `voxops.ops.sparse`."""
