"""Rotated boxes, against points and against each other."""
