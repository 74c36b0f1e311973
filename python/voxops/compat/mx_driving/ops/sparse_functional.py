from collections.abc import Callable
from typing import Any

from torch import Tensor

from ..._common.aliases import missing_attribute
from ._function import Function

__all__ = ["SubMConvFunction"]

__getattr__ = missing_attribute("mx_driving.ops.sparse_functional")


class SubMConvFunction(Function):
    """What `SubMConv3d` calls. It is there to be wrapped: its arguments are not DrivingSDK's."""

    @staticmethod
    def forward(ctx: Any, features: Tensor, convolve: Callable[[Tensor], Tensor]) -> Tensor:
        return convolve(features)
