"""The benchmarks of `voxops.ops.points`."""
