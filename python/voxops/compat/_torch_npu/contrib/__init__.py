from ..._common.aliases import missing_attribute
from . import transfer_to_npu

__all__ = ["transfer_to_npu"]

__getattr__ = missing_attribute("torch_npu.contrib")
