"""What `python -m voxops check` is made of. It imports nothing but torch."""
