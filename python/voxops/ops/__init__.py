"""Each operator's public function, checks, allocation and registration with PyTorch.

Private: import the functions from `voxops`.
"""
