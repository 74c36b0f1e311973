"""The benchmarks of `voxops.ops.voxels`."""
