"""The original sends all that is meant for CUDA to the NPU. The launcher has done the like."""
