"""Sampling, searching and gathering point clouds."""
