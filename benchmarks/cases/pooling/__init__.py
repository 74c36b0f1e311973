"""The benchmarks of `voxops.ops.pooling`."""
