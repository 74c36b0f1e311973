"""Reducing voxels or points over cells and boxes."""
