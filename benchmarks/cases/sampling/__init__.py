"""The benchmarks of `voxops.ops.sampling`."""
