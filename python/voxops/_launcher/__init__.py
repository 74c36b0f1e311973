"""`python -m voxops run`."""
