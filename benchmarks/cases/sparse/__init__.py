"""The benchmarks of `voxops.ops.sparse`."""
