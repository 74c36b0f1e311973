"""What the references of two or more operators share."""
