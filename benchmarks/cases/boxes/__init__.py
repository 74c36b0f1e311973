"""The benchmarks of `voxops.ops.boxes`."""
