from importlib import import_module

import pytest

import toy_mmcv
from voxops.compat import install


@pytest.fixture
def ops(tmp_path):
    with toy_mmcv.on_path(tmp_path), install():
        yield import_module("mmcv.ops")
