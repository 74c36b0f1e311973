"""Convolution and pooling on the active sites of a grid."""
