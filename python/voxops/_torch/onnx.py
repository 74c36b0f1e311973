"""Export to ONNX, where an operator is replaced by its form in standard operators."""

import sys

import torch


def exporting_to_onnx() -> bool:
    return "torch.onnx" in sys.modules and torch.onnx.is_in_onnx_export()  # slow to import
