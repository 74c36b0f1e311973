import contextlib
import importlib
from typing import Any


def patch_mmcv_version(expected_version: str) -> None:
    """Imports mmdet and mmdet3d, if they are there, while mmcv claims a version that they take."""
    with contextlib.suppress(ImportError):
        mmcv: Any = importlib.import_module("mmcv")
        if (version := mmcv.__version__) == expected_version:
            return
        mmcv.__version__ = expected_version
        try:
            importlib.import_module("mmdet")
            importlib.import_module("mmdet3d")
        finally:
            mmcv.__version__ = version
