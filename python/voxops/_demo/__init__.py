"""What `python -m voxops demo` is made of."""
