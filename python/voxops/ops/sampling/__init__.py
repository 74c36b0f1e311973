"""Reading volumes and feature maps at arbitrary positions."""
